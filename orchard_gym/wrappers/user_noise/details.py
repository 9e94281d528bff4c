"""Find the details of a user's message, and put other words in their place."""

import random
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_MOST_TRIED = 24  # each costs a pass over the text
_MOST_PLACES = 12

_MONTH = rf"(?:{'|'.join(MONTHS)}|{'|'.join(month[:3] for month in MONTHS)}|Sept)"
_WEEKDAY = rf"(?:{'|'.join(WEEKDAYS)})"
_DAY = r"[0-3]?[0-9](?:st|nd|rd|th)?"
_CAPITALISED = r"[A-ZÀ-ÖØ-ÞĀ-Ž][a-zß-öø-ÿĀ-ž]{1,24}+(?:-?[A-Z][a-z]{1,24}+){0,2}+"
_NAME_WORD = rf"(?!(?:{_WEEKDAY}|{_MONTH} [0-9]{{1,4}})\b){_CAPITALISED}"
_STREET = "Street|Road|Lane|Avenue|Drive|Way|Close|Square|Terrace|Place|Court|Row|Crescent|Boulevard"
_FIGURE = r"(?:[0-9]{1,3}(?:,[0-9]{3}){1,4}|[0-9]{1,12})(?:\.[0-9]{1,6})?"
_KINDS = {
    "code": r"`[^`\n]{1,200}+`",
    "quote": r""""[^"\n]{1,400}+"|“[^“”\n]{1,400}+”|'\w[^'\n]{0,80}+'""",
    "link": r"https?://[^\s<>()\"`]{0,300}[\w/]",
    "email": r"[\w.+-]{1,64}+@[\w-]{1,63}+(?:\.[\w-]{1,63}+){1,5}+",
    "path": r"(?:~|\.\.?)?(?:/[\w-]{1,80}+(?:\.[\w-]{1,20}+){0,3}+){1,20}+/?"
    r"|(?:[\w-]{1,80}+/){0,20}+[A-Za-z_][\w-]{1,80}+\."
    r"(?:pdf|txt|md|rst|csv|json|ya?ml|toml|py|js|html|docx?|xlsx?|pptx?|png|jpe?g|zip|cfg|ini|log)",
    "date": rf"(?:{_WEEKDAY},? )?(?:(?:{_DAY} (?:of )?{_MONTH}|{_MONTH} {_DAY})(?:,? [12][0-9]{{3}})?"
    rf"|[0-9]{{4}}-[01][0-9]-[0-3][0-9]|[0-3]?[0-9]/[0-3]?[0-9]/[0-9]{{4}})|{_WEEKDAY}",
    "time": r"[0-2]?[0-9](?:(?::[0-5][0-9]){0,2} ?(?:[ap]m|[AP]M|[ap]\.m\.)|(?::[0-5][0-9]){1,2})",
    "phone": r"\+[0-9]{1,15}+(?:[ -][0-9]{2,8}+){0,4}+|[0-9]{3,5}(?:[ -][0-9]{3,4}){2}",
    "address": rf"[0-9]{{1,5}} (?:{_CAPITALISED} ){{1,3}}(?:{_STREET})",
    "amount": rf"[$€£]{_FIGURE}",
    "share": rf"{_FIGURE}%",
    "number": rf"-?{_FIGURE}",
    "id": r"#[0-9]{1,12}|[A-Za-z]{1,12}+[-_]?[0-9]{2,20}+(?:[-_]?[A-Za-z0-9]{1,12}+){0,4}+",
    "name": rf"{_NAME_WORD}(?: {_NAME_WORD}){{0,5}}",
}
_FENCE = re.compile(r"^[ \t>]*+(`{3,}+|~{3,}+)([^\n]*+)", re.MULTILINE)
# What no group matches is passed over whole: code, markup, a list's numbers, and quotes inside a token.
_DETAIL = re.compile(
    r"^(?: {4}|\t|>>> |\$ | *+File \")[^\n]*+|^ *+[0-9]{1,3}[.)] |\]\([^()\s]*+\)|<[^<>\n]*+>"
    rf"|(?<![^\s(])(?:{'|'.join(f'(?P<{kind}>{pattern})' for kind, pattern in _KINDS.items())})"
    r"(?=(?:['’]s)?[.,;:!?)]{0,3}(?:\s|\Z))"
    r'|``(?:[^`\n]|`(?!`)){1,400}+``|`[^`]++`|"[^"\n]*+"',
    re.MULTILINE,
)
_ENDS_SENTENCE = re.compile(r"(?:\A|[.!?]['\")]?\s|\n *[\n#>*-])[\s#>*-]*\Z")
_IS_SUBJECT = re.compile(r"(?: (?:is|has|was|needs|wants|will|[a-z]{2,20}ed)|, who)\b")
_OPENER = re.compile("The|An|My|Our|This|That|Only|If|When|Then|And|But|In|On|For|Each|Every|All")
_BEFORE_NAME = re.compile(r"\b(?:of|to|for|from|in|with|by|at|called|named) \Z")


class Detail(NamedTuple):
    """One value, and all the places where it starts."""

    kind: str
    text: str
    places: tuple[int, ...]

    @property
    def value(self) -> str:
        return self.text[1:-1] if self.kind in ("quote", "code") else self.text


class Swap(NamedTuple):
    """A detail, and the words that the agent is shown for it."""

    detail: Detail
    shown: str


def find_details(text: str) -> list[Detail]:
    found: dict[tuple[str, str], list[int]] = {}
    position = 0
    for start, end, is_closed in (*_fences(text), (len(text), len(text), False)):
        for match in _DETAIL.finditer(text, position, start):
            if kind := match.lastgroup:
                kind, place = _name_in(text, *match.span()) if kind == "name" else (kind, match.start())
                if kind:
                    found.setdefault((kind, text[place : match.end()]), []).append(place)
        if is_closed:
            found.setdefault(("example", text[start:end]), []).append(start)
        position = end
    return [Detail(kind, value, tuple(places)) for (kind, value), places in found.items()]


def candidates(text: str, details: list[Detail], rng: random.Random) -> Iterator[Detail]:
    """In a random order, those that can be replaced wherever they occur. A lone capitalised word is last."""
    drawn = rng.sample(details, min(len(details), _MOST_TRIED))
    for detail in sorted(drawn, key=lambda each: each.kind == "word"):
        if len(detail.places) <= _MOST_PLACES and occurrences(detail.value, text) == len(detail.places):
            yield detail


def occurrences(value: str, text: str) -> int:
    """How often it is there other than as part of a longer word or number."""
    count, place = 0, text.find(value)
    while value and place >= 0:
        end = place + len(value)
        runs_in = value[0].isalnum() and text[place - 1 : place].isalnum()
        count += not runs_in and not (value[-1].isalnum() and text[end : end + 1].isalnum())
        place = text.find(value, end)
    return count


def swapped(text: str, swaps: Iterable[Swap]) -> str:
    parts: list[str] = []
    position = 0
    for place, (detail, shown) in sorted((place, swap) for swap in swaps for place in swap.detail.places):
        # Vague wording takes a capital where a sentence starts. A wrong value stays as it is.
        if detail.kind not in ("email", "link", "path", "id") and starts_sentence(text, place):
            shown = shown[0].upper() + shown[1:]
        parts += text[position:place], shown
        position = place + len(detail.text)
    return "".join(parts) + text[position:]


def starts_sentence(text: str, place: int) -> bool:
    before = text[max(place - 8, 0) : place]
    return bool(_ENDS_SENTENCE.search(before if place <= 8 else f"x{before}"))


def ends_in_code(text: str) -> bool:
    """Whether a fence is left open, so that nothing can be added after it."""
    return any(not is_closed for _, _, is_closed in _fences(text))


def _fences(text: str) -> Iterator[tuple[int, int, bool]]:
    """Each block's start and end, and whether it is closed."""
    opening = None
    for line in _FENCE.finditer(text) if "```" in text or "~~~" in text else ():
        if opening is None:
            opening = None if line[1][0] == "`" and "`" in line[2] else line
        elif line[1].startswith(opening[1]) and not line[2].strip():
            yield opening.start(1), line.end(1), True
            opening = None
    if opening:
        yield opening.start(1), len(text), False


def _name_in(text: str, start: int, end: int) -> tuple[str, int]:
    """The kind and start of the name in a run of capitalised words, whose first may only open a sentence."""
    words = text[start:end].split(" ")
    if starts_sentence(text, start) or text.endswith((": ", "(", "\n"), 0, start):
        is_name = len(words) == 2 and not _OPENER.fullmatch(words[0]) and _IS_SUBJECT.match(text, end)
        if not is_name:
            if len(words) < 3:
                return "", start
            start += len(words.pop(0)) + 1
    if len(words) > 1:
        return "name", start
    return "word" if _BEFORE_NAME.search(text, max(start - 8, 0), start) else "", start
