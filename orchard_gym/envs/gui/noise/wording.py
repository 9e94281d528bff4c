"""What pop-ups and banners say."""

from typing import NamedTuple


class Pitch(NamedTuple):
    """Attributes:
    offers: What its main button says. That leads to a pane with the title and text `sequel`.
    """

    titles: tuple[str, ...]
    texts: tuple[str, ...]
    offers: tuple[str, ...]
    sequel: tuple[str, str]


POPUPS = {
    "newsletter": Pitch(
        ("Stay in the loop", "Get our newsletter", "Never miss an update", "News, once a week"),
        (
            "Tips and product news, sent to your inbox every {day}.",
            "Join {number},000 readers who hear from us first.",
            "Sign up today and get {number}% off your next plan.",
        ),
        ("Subscribe", "Sign me up", "Keep me posted"),
        ("Almost there", "Sign-ups are paused for the moment. Please try again on {day}."),
    ),
    "survey": Pitch(
        ("How are we doing?", "Got a minute?", "Help us improve", "Your opinion counts"),
        (
            "Answer a few short questions about your visit.",
            "You have been picked for a survey. It takes about {number} seconds.",
            "Would you recommend us to a friend or colleague?",
        ),
        ("Take the survey", "Give feedback", "Start"),
        ("Thank you", "We have all the answers that we need this week."),
    ),
    "app promotion": Pitch(
        ("Better in the app", "Try our new app", "Take us with you", "Now on your phone"),
        (
            "It is faster, and it works offline too.",
            "Rated 4.8 by more than {number},000 people.",
            "Pick up where you left off, on any device.",
        ),
        ("Get the app", "Install", "Open in app"),
        ("Get it on your phone", "Look for us in your phone's app store."),
    ),
    "chat invitation": Pitch(
        ("Need a hand?", "Hi there!", "Questions?", "We are online"),
        (
            "Our team usually replies within {number} minutes.",
            "Looking for something? Chat with us.",
            "Our assistant can show you around.",
        ),
        ("Start a chat", "Chat now", "Ask a question"),
        ("Everyone is busy", "There are {number} people ahead of you. Please come back later."),
    ),
}
COOKIES = Pitch(
    ("We use cookies", "Your privacy", "Cookies on this site", "Before you go on"),
    (
        "We and our {number} partners use cookies to measure visits and to choose ads.",
        "Some cookies keep this site working. Others help us to improve it.",
        "We store data on your device to remember your choices.",
    ),
    ("Manage choices", "Cookie settings", "More options"),
    ("Cookie preferences", "Necessary cookies are always on. Analytics and advertising are off."),
)
SECOND_THOUGHTS = (
    ("Are you sure?", "We will not ask again for {number} days."),
    ("Before you go", "Most people find that it is worth it."),
    ("One last thing", "This is only open until {day}."),
)
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")

CLOSE = "Close"
REFUSALS = ("No thanks", "Not now", "Maybe later", "Dismiss", "Skip", "Not interested")
REJECTIONS = ("Reject all", "Necessary only", "Decline", "Refuse optional cookies")
ACCEPTANCES = ("Accept all", "I agree", "Allow cookies")
DECOYS = ("Continue", "OK", "Next")  # they read like a way back to the page
BACK = "Back"
