"""Credit and terms of the known corpora, by corpus name. They are copied into trained models."""

_CHECK = "check the terms at the source"

KNOWN_TERMS = {
    "banglaser": f"BanglaSER (Das et al. 2022): CC BY 4.0; {_CHECK}.",
    "chalearn": f"ChaLearn First Impressions: its organisers' terms apply; {_CHECK}.",
    "crema-d": "CREMA-D (Cao et al. 2014): ODbL 1.0 and DbCL 1.0.",
    "emodb": f"EmoDB (Burkhardt et al. 2005): CC0 or CC BY 4.0; {_CHECK}.",
    "emovo": (
        "EMOVO (Costantini et al. 2014): offered to the scientific community; no licence found."
    ),
    "iemocap": f"IEMOCAP: the agreement under which you received it applies; {_CHECK}.",
    "ravdess": f"RAVDESS (Livingstone and Russo 2018): CC BY-NC-SA 4.0; {_CHECK}.",
    "savee": f"SAVEE: the agreement under which you received it applies; {_CHECK}.",
    "sspnet": (
        "SSPNet Speaker Personality Corpus (Mohammadi and Vinciarelli 2012): "
        "no terms stated; its authors ask for a citation."
    ),
    "tess": f"TESS (Dupuis and Pichora-Fuller 2010): CC BY-NC-ND 4.0; {_CHECK}.",
    "turev-db": "TurEV-DB (Canpolat et al. 2020): CC BY-NC-ND 4.0.",
}
