"""Lines of service calls, written for this project and model-labelled. Nothing is trained on them.

Each caller says three lines. Even-numbered callers are for development, and odd ones for the test.
"""

AGENT = (
    "Good morning, you have reached customer service. How can I help you?",
    "I am sorry to hear that. Let me look at your account.",
    "Is there anything else I can help you with today?",
)
COMPLAINING = (
    (
        "This is the third time I have called about this.",
        "Nobody ever calls me back, and I am tired of waiting.",
        "This is not acceptable.",
    ),
    (
        "You charged me twice for the same order.",
        "I was promised a refund a month ago and nothing happened.",
        "Frankly, your service is terrible.",
    ),
    (
        "My internet has been down for five days.",
        "Your technician did not even show up.",
        "I am really fed up with this company.",
    ),
    (
        "I have been on hold for fifty minutes.",
        "You keep sending me from one department to another.",
        "This is a complete waste of my time.",
    ),
    (
        "The parcel arrived broken again.",
        "I do not understand how you can get it wrong every time.",
        "I am very disappointed.",
    ),
    (
        "You raised my bill without telling me.",
        "I can't afford that, and I never agreed to it.",
        "That is not fair at all.",
    ),
    (
        "My card was blocked for no reason.",
        "It was embarrassing, and nobody would help me.",
        "I want to speak to your manager.",
    ),
    (
        "I cancelled this contract in March.",
        "You are still taking money from my account.",
        "That is ridiculous, and it has to stop.",
    ),
    (
        "The heating still does not work.",
        "Your colleague was rude and hung up on me.",
        "I am going to file a complaint.",
    ),
    (
        "You lost my booking.",
        "We stood at the desk for two hours with the children.",
        "I will never use your company again.",
    ),
    (
        "The repair you did last week made it worse.",
        "I paid good money for nothing.",
        "I am not happy about this.",
    ),
    (
        "I was told the fee would be removed.",
        "That was simply a lie.",
        "I am sick of these excuses.",
    ),
)
CONTENT = (
    (
        "I would like to check the status of my order.",
        "It was placed on Monday under the name Miller.",
        "No, that is all, thank you.",
    ),
    (
        "I need to change the address on my account.",
        "The new one is twelve Station Road.",
        "No, thanks for your help.",
    ),
    (
        "I am calling to move my appointment.",
        "Thursday afternoon would suit me.",
        "Nothing else, goodbye.",
    ),
    (
        "I have forgotten my password.",
        "Yes, you can send the link to my phone.",
        "That will be all for today.",
    ),
    (
        "I would like to cancel my subscription, since I am moving abroad.",
        "The end of the month is fine.",
        "No, thank you.",
    ),
    (
        "My card has expired and I need a new one.",
        "Please send it to my home address.",
        "That is everything.",
    ),
    (
        "The light on my router is blinking.",
        "Yes, I have restarted it, and now it is green.",
        "No, it works now, thanks.",
    ),
    ("I did not get an invoice for May.", "An email is fine.", "No, that was it."),
    (
        "Could you tell me your opening hours?",
        "And are you open on Saturday too?",
        "Okay, thank you, bye.",
    ),
    (
        "I lost my key card yesterday.",
        "No problem, I can pick it up at the desk.",
        "No, nothing else.",
    ),
    ("I want to return a pair of shoes.", "They are one size too small.", "No, that is fine."),
    (
        "I am calling about my last bill.",
        "I see, so that covers two months.",
        "No, that explains it.",
    ),
)
