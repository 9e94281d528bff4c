"""Vague wording for a detail, and which of them a question is about."""

import random
import re
from collections.abc import Collection, Iterator, Sequence

from orchard_gym.wrappers.user_noise.details import Detail, Swap, candidates, starts_sentence

# No phrase holds another, so an answer can name one. None hints at a value, as "the usual time" would.
_PHRASES = {
    "anywhere": (
        *("such-and-such", "something-or-other", "what's-it-called", "you-know-what", "whatchamacallit"),
        "what-was-it-again",
    ),
    "name": ("so-and-so", "what's-their-name", "you-know-who", "what-are-they-called"),
    "person": ("a certain someone", "somebody in particular", "the person I'm thinking of"),
    "quote": (
        *("the one I have in mind", "a particular one", "that thing I'm thinking of", "a certain something"),
        "something specific",
    ),
    "code": ("a certain bit of code", "one particular thing", "that piece I was looking at"),
    "link": ("a certain link", "the page I have in mind", "a particular web address"),
    "email": ("a certain email address", "the email address I have in mind", "a particular mailbox"),
    "path": ("a certain path", "the path I have in mind", "a particular location"),
    "date": ("a certain day", "the day I have in mind", "a particular date", "the date I picked"),
    "time": ("a certain time", "the time I have in mind", "a particular time", "the time I picked"),
    "phone": ("a certain phone number", "the number I jotted down", "a particular phone number"),
    "address": ("a certain address", "the address I have in mind", "a particular street address"),
    "amount": ("a certain amount", "the sum I have in mind", "a particular sum", "the amount I picked"),
    "share": ("a certain percentage", "the percentage I have in mind", "a particular percentage"),
    "number": ("a certain figure", "the figure I have in mind", "a particular value"),
    "quantity": ("a certain quantity", "a particular quantity", "a specific quantity"),
    "count": ("a certain number of", "a particular number of", "a specific number of", "a set number of"),
    "tight count": ("however-many", "so-many"),
    "tight figure": ("some-figure-or-other", "however-much", "I-forget-how-much"),
    "year": ("a certain year", "a particular year", "the year I have in mind"),
    "id": ("a certain reference", "the code I have in mind", "a particular identifier"),
    "example": (
        *("(I meant to paste a snippet here.)", "(There's a snippet for this, which I can send.)"),
        *("(I left the snippet out, but I still have it.)", "(The paste didn't work here, it seems.)"),
    ),
}
ALL_PHRASES = tuple(phrase for phrases in _PHRASES.values() for phrase in phrases)

_TOPICS = {
    kind: re.compile(rf"\b(?:{words})")
    for kinds, words in {
        "name word": "who|name|person|people|contact|customer|recipient|product|item|place",
        "quote": "title|name|call|text|word|label|which one",
        "code": "code|function|method|class|name|identifier|expression",
        "link": "link|url|page|site",
        "email": "e-?mail|address|sender",
        "path": "path|file|folder|director|where",
        "date": r"when|date|day\b",
        "time": r"when|time\b|o'clock",
        "phone": "phone|number",
        "address": "where|address|street",
        "amount": "how much|amount|price|cost|sum|budget",
        "share": "how much|percent|level",
        "number": "how (?:many|much|long)|number|figure|value|quantity|count|duration",
        "id": r"id\b|identifier|code|number|reference",
        "example": "example|snippet|code|paste|output|reproduc|traceback",
    }.items()
    for kind in kinds.split()
}
_PREPOSITIONS = "to for from with by at on in into of until than as and or before after over under between"
# After these, and before those, a whole noun phrase can stand.
_LEADS = frozenset(
    f"{_PREPOSITIONS} is be was are says say uses costs set put give send text email tell add remove "
    "starting due only if that when exactly buy order hold have need see but expect expected".split()
)
_FOLLOWS = frozenset(
    f"{_PREPOSITIONS} is be was are has have had needs wants will should may can the a an my this that "
    "instead exactly now only if when which who so but too".split()
)
_ARTICLES = "the a an my our your their this"
_DETERMINERS = frozenset(f"{_ARTICLES} another each every first last next".split())
_FIGURES = ("number", "amount", "share")
_YEAR = re.compile("(?:19|20)[0-9]{2}")
_NO_PERSON = re.compile(
    r" (?:Street|Road|Lane|Avenue|Terrace|Court|House|Gallery|Park|Centre|Station|Exchange|Forest|Day|Ltd|Inc"
    r"|Group|Books|Press|Audio|Textiles|Foods|Labs|Systems|Bank|Hotel|Studio|Works|Supplies|[A-Z][a-z]+tics)\Z"
)
_LAST_WORD = re.compile(r"([A-Za-z']+) \Z")
_NEXT_WORD = re.compile(r" ([A-Za-z]{1,30})|['’]s")
_WORD = re.compile(r"[^\W\d]{4,}")


def vague_swaps(
    text: str, details: list[Detail], used: Collection[str], rng: random.Random
) -> Iterator[Swap]:
    """Details that can be withheld together, each with wording that is neither in the text nor `used`."""
    lowered, taken = text.lower(), set(used)
    kinds: set[str] = set()
    for detail in candidates(text, details, rng):
        # A lone capitalised word is a last resort, and one missing example is enough.
        if (detail.kind == "word" and kinds) or (detail.kind == "example" and "example" in kinds):
            continue
        slots = {_slot(text, detail, place) for place in detail.places}
        tight = "tight figure" if detail.kind in _FIGURES else "name" if "name" in slots else "anywhere"
        slot = slots.pop() if len(slots) == 1 else tight
        pool = _PHRASES[slot] + (_PHRASES["name"] if slot == "person" else ())
        if free := [phrase for phrase in pool if phrase not in taken and phrase.lower() not in lowered]:
            taken.add(phrase := rng.choice(free))
            kinds.add(detail.kind)
            yield Swap(detail, phrase)


def asked_about(question: str, withheld: Sequence[tuple[str, Swap]]) -> list[Swap]:
    """At least one of the swaps, which come with their message: by wording, by topic, or by nearby words."""
    question = question.lower().replace("’", "'")
    named = [swap for _, swap in withheld if swap.shown.lower().strip("(.)") in question]
    for swap in named:
        question = question.replace(swap.shown.lower(), " ")
    on_topic = [swap for _, swap in withheld if swap in named or _TOPICS[swap.detail.kind].search(question)]
    if on_topic:
        return on_topic
    words = set(_WORD.findall(question))
    return [max(withheld, key=lambda each: len(words & _words_near(each[0], each[1].detail)))[1]]


def _words_near(text: str, detail: Detail) -> set[str]:
    start, end = detail.places[0], detail.places[0] + len(detail.text)
    return set(_WORD.findall(f"{text[max(start - 30, 0) : start]} {text[end : end + 30]}".lower()))


def _slot(text: str, detail: Detail, place: int) -> str:
    """Which phrases fit the grammar at this place."""
    kind, end = detail.kind, place + len(detail.text)
    if kind == "example":
        return kind
    last, following = _LAST_WORD.search(text, max(place - 24, 0), place), _NEXT_WORD.match(text, end)
    before, after = last[1].lower() if last else "", following[1] or "'s" if following else ""
    is_led = before in _LEADS or starts_sentence(text, last.start() if last else place)
    is_free = is_led and (not after or after in _FOLLOWS or after.endswith("ed"))
    if kind == "number" and _YEAR.fullmatch(detail.text) and before in ("in", "since") and is_free:
        return "year"
    if kind == "number" and is_led and after in ("of", "x"):
        return "quantity"
    if kind == "number" and after and after not in _FOLLOWS and (is_led or after.endswith("s")):
        return "tight count" if before in _DETERMINERS else "count"
    if kind in _FIGURES:
        return kind if is_free else "tight figure"
    if before in _DETERMINERS or kind == "word" or (kind == "id" and before == "order"):
        return "anywhere"
    if kind == "name":
        if detail.text.count(" ") > 1 or _NO_PERSON.search(detail.text):
            return "anywhere"
        return "person" if is_free else "name"
    return kind if is_free or (kind in ("date", "time", "address") and (is_led or not last)) else "anywhere"
