"""A plausible wrong value for a detail, and the words that put it right."""

import keyword
import random
import re

from orchard_gym.wrappers.user_noise.details import WEEKDAYS, Detail, Swap, candidates, occurrences

_CORRECTIONS = (
    "Sorry, I wrote {wrong} by mistake: it should be {right} instead.",
    "Wait, {wrong} is wrong. I meant {right} there.",
    "Correction: where I said {wrong}, read {right} instead.",
    "Oops, I mixed that up. Make it {right} in place of {wrong}, please.",
    "Hang on, I've just checked, and {right} is right, not {wrong} as I wrote.",
    "My mistake: {wrong} should have been {right} in what I wrote.",
    "Actually, scratch {wrong} and use {right} instead. Everything else stands.",
    "I got a detail wrong: replace {wrong} with {right} and keep the rest.",
)
# These pass as a first name, a firm's and a brand.
_NAMES = ("Morgan", "Harper", "Ellis", "Quinn", "Riley", "Parker", "Avery", "Logan", "Marlow", "Spencer")
_SUFFIXES = (" 2", " (old)", " (new)", " (copy)")
_HARD_TO_MISTAKE = ("quote", "code", "path", "link")
_DIGITS = re.compile(r"[0-9]{1,12}")
_DAY = re.compile(r"(?<![0-9])([0-9]{1,2})(st|nd|rd|th)?(?![0-9])")
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]{2,}")
_STEM = re.compile(r"(?<![^\s/])[\w-]{1,80}+(?=(?:\.[\w-]++)*+/?\Z)")


def mistake(text: str, details: list[Detail], rng: random.Random) -> Swap | None:
    """The wrong value is nowhere else in the text, so a correction can only mean this place."""
    for detail in sorted(candidates(text, details, rng), key=lambda each: each.kind in _HARD_TO_MISTAKE):
        wrong = _wrong(detail, rng)
        value = detail._replace(text=wrong).value
        if value and not occurrences(value, text) and not occurrences(detail.text, wrong):
            return Swap(detail, wrong)
    return None


def correction(swap: Swap, rng: random.Random) -> str:
    return rng.choice(_CORRECTIONS).format(wrong=swap.shown, right=swap.detail.text)


def _wrong(detail: Detail, rng: random.Random) -> str:
    """Empty if nothing plausible comes to mind."""
    text = detail.text
    match detail.kind:
        case "date":
            return _other_date(text, rng)
        case "time":
            return _other_time(text, rng)
        case "number" | "amount" | "share" | "address":
            return _other_number(text, rng, place=-1 if "," in text and "." not in text else 0)
        case "phone" | "id":
            place = max(place for place, character in enumerate(text) if character in "0123456789")
            return f"{text[:place]}{(int(text[place]) + rng.randint(1, 9)) % 10}{text[place + 1 :]}"
        case "name":
            return f"{rng.choice(_NAMES)} {text.partition(' ')[2]}"
        case "email":
            return text.replace("@", f"{rng.randint(1, 9)}@", 1)
        case "path" | "link":
            return _STEM.sub(lambda stem: rng.choice(("old-", "new-", "my-")) + stem[0], text, count=1)
        case "code" | "quote" if _DIGITS.search(text):
            return _other_number(text, rng, place=-1)
        case "code" if names := list(_IDENTIFIER.finditer(text.partition("(")[0])):
            return text[: names[-1].start()] + _other_form(names[-1][0]) + text[names[-1].end() :]
        case "quote" if text.count(" ") < 4 and text[-2].isalpha():
            return text[:-1] + rng.choice(_SUFFIXES) + text[-1]
    return ""


def _other_form(word: str) -> str:
    if keyword.iskeyword(word):
        return {"True": "False", "False": "True", "None": "False"}.get(word, word)
    return word[:-1] if word.endswith("s") and len(word) > 1 else f"{word}s"


def _other_number(text: str, rng: random.Random, place: int) -> str:
    """Of a like size, as round as it was, and still a plural."""
    digits = list(_DIGITS.finditer(text))[place]
    number = int(digits[0])
    step = 50 if number >= 200 and number % 50 == 0 else 5 if number >= 15 and number % 5 == 0 else 1
    most = 100 if text.endswith("%") and number <= 100 else 10 ** max(len(digits[0]), 2) * 2
    is_padded = digits[0].startswith("0") or text[: digits.start()].endswith(",")
    most = 10 ** len(digits[0]) - 1 if is_padded else most
    others = [number + step * shift for shift in (-2, -1, 1, 2, 3)]
    other = str(rng.choice([each for each in others if min(number, 2) <= each <= most]))
    return text[: digits.start()] + other.zfill(len(digits[0]) * is_padded) + text[digits.end() :]


def _other_date(text: str, rng: random.Random) -> str:
    if text in WEEKDAYS:
        return rng.choice([day for day in WEEKDAYS if day != text])
    day = list(_DAY.finditer(text))[-1]
    # A weekday must still fit, and where the month is a number too, either may be the day.
    shifts = (-14, -7, 7, 14) if text.startswith(WEEKDAYS) else (-7, -2, -1, 1, 2, 7)
    last = 12 if "/" in text and int(day[1]) <= 12 else 28
    if not (others := [other for shift in shifts if 1 <= (other := int(day[1]) + shift) <= last]):
        return ""
    other = rng.choice(others)
    ending = {1: "st", 2: "nd", 3: "rd"}.get(other % 20, "th") if day[2] else ""
    width = 2 if day[1].startswith("0") or "-" in text else 1
    return f"{text[: day.start()]}{other:0{width}}{ending}{text[day.end() :]}"


def _other_time(text: str, rng: random.Random) -> str:
    hour = _DIGITS.findall(text)[0]
    hours = range(24) if text[-1].isdigit() else range(1, 12)
    others = [other for shift in (-2, -1, 1, 2) if (other := int(hour) + shift) in hours]
    width = len(hour) if text[-1].isdigit() else 1
    return f"{rng.choice(others):0{width}}{text[len(hour) :]}" if others else ""
