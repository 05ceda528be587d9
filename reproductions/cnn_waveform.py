"""The raw-waveform paper's emotion table: single-language, multilingual and fine-tuned.

python reproductions/cnn_waveform.py path/to/corpora
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from cnn_settings import RANKING_SETTINGS
from cnn_study import NOT_RUN, Study, f1, first_speakers, joined, print_table, split_speakers

from tonfall import Corpus
from tonfall.recipes import Recipe, get_recipe

EMOTIONS = ("anger", "sadness", "happiness", "fear")
SEEDS = (0, 1)
# Corpus, speakers used, and test speakers: as many women as men. EmoDB's 09 and 12 have the class
# counts of the paper's test set.
LANGUAGES = {
    "German": ("emodb", 10, ("09", "12")),
    "Italian": ("emovo", 6, ("f1", "m1")),
    "English": ("ravdess", 14, ("01", "02", "03", "04")),
    "Bangla": ("banglaser", 14, ("01", "02", "03", "04")),
}
TRAININGS = ("single-language", "multilingual", "fine-tuned")
# Table II: German, Italian and the paper's own English corpus.
PAPER = {
    ("spectrogram-cnn", "single-language"): "63.1, 63.0, 27.5",
    ("spectrogram-cnn", "multilingual"): "55.8, 55.6, 34.2",
    ("waveform-cnn", "single-language"): "61.1, 52.9, 44.7",
    ("waveform-cnn", "multilingual"): "75.8, 64.3, 49.9",
    ("waveform-cnn", "fine-tuned"): "71.8, 66.7, 49.6",
}


@dataclass
class Experiment:
    study: Study
    training: dict[str, Corpus]
    tests: dict[str, Corpus]

    def scores(self, name: str, recipe: Recipe, training: str, more: Corpus) -> dict | None:
        """The labels given to each language's test clips. `more` joins multilingual training."""
        everything = joined([*self.training.values(), more])

        def labels(language: str) -> dict:
            own = self.training[language]
            model = self.study.model(recipe, own if training == "single-language" else everything)
            if training == "fine-tuned":
                model = recipe.adapt(model, own, self.study.workspace)
            return self.study.labels(model, self.tests[language])

        return self.study.result(
            f"{name}/{training}/seed-{recipe.seed}",
            [recipe, everything, *self.tests.values()],
            lambda: {language: labels(language) for language in self.tests},
        )

    def row(
        self, name: str, recipes: list[Recipe], training: str, more: Corpus | None = None
    ) -> list[object]:
        """The mean F1 over the seeds that have been run, and its range."""
        runs = [self.scores(name, recipe, training, more or Corpus()) for recipe in recipes]
        table = np.array([[f1(labels) for labels in run.values()] for run in runs if run])
        if not len(table):
            return [name, training, 0, *[NOT_RUN] * (len(self.tests) + 1)]
        cells = [
            f"{seeds.mean():.1f}"
            + (f" ({seeds.min():.0f}-{seeds.max():.0f})" if len(seeds) > 1 else "")
            for seeds in (*table.T, table.mean(axis=1))
        ]
        return [name, training, len(table), *cells]


def prepare(study: Study) -> Experiment:
    training, tests = {}, {}
    for language, (name, speakers, tested) in LANGUAGES.items():
        corpus = first_speakers(study.read(name, EMOTIONS), speakers)
        training[language], tests[language] = split_speakers(corpus, tested)
    return Experiment(study, training, tests)


def reduced(name: str, seeds: tuple[int, ...] = SEEDS, **changes: object) -> list[Recipe]:
    return [get_recipe(name, **RANKING_SETTINGS[name] | changes, seed=seed) for seed in seeds]


def main() -> None:
    experiment = prepare(Study(__doc__))
    sizes = [
        [language, len(experiment.training[language]), len(test)]
        for language, test in experiment.tests.items()
    ]
    print_table("Clips", ["Language", "Training", "Test"], sizes)

    header = ["Recipe", "Training", "Seeds", *LANGUAGES, "Mean"]
    recipes = {name: reduced(name) for name in ("waveform-cnn", "spectrogram-cnn")}
    rows = [
        [*experiment.row(name, seeds, training), PAPER.get((name, training), "")]
        for name, seeds in (recipes | {"encoder": [get_recipe("encoder")]}).items()
        for training in TRAININGS
    ]
    print_table("Macro F1, speakers apart", [*header, "Paper"], rows)

    crema = first_speakers(experiment.study.read("crema-d", EMOTIONS), 20)
    changed = partial(reduced, "waveform-cnn", (0,))
    remedies = {
        "band-pass+no-volume": (changed(band_pass=True, volume=0), None),
        "all-speakers+band-pass+no-volume": (changed(held_out=0, band_pass=True, volume=0), None),
        "crema-d": (changed(), crema),
        "128-filters": (changed(filters=128), None),
    }
    rows = [
        experiment.row(name, seeds, training, more)
        for name, (seeds, more) in remedies.items()
        for training in TRAININGS[1:]
    ]
    print_table(f"Changes to waveform-cnn ({len(crema)} clips of CREMA-D)", header, rows)

    training, tests = (
        {"German": side["German"]} for side in (experiment.training, experiment.tests)
    )
    german = Experiment(experiment.study, training, tests)
    row = german.row("paper-size", [get_recipe("waveform-cnn")], "single-language")
    print_table("The default settings", header[:4], [row[:4]])


if __name__ == "__main__":
    main()
