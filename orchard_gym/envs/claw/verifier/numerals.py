"""Numbers in digits or in English words, in text that is already folded."""

import re
from collections.abc import Iterator

_SMALL = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"),
    *("twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_ORDINALS = (
    *("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"),
    *("eleventh", "twelfth", *(f"{word}th" for word in _SMALL[13:]), "twentieth"),
)
_VALUES = (
    {word: value for value, word in enumerate(_SMALL)}
    | {word: 10 * value for value, word in enumerate(_TENS, 2)}
    | {word: value for value, word in enumerate(_ORDINALS, 1)}
    | {"thirtieth": 30, "a": 1, "and": 0}
)
_SCALES = {"dozen": 12, "hundred": 100, "k": 10**3, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_VAGUE = {"none": 0, "no": 0, "nobody": 0, "no one": 0, "nothing": 0, "once": 1, "a single": 1, "twice": 2}

HOUR = "|".join(_SMALL[1:13])
ORDINAL = rf"(?:(?:twenty|thirty)[ -])?(?:{'|'.join(_ORDINALS)}|thirtieth)"

_BELOW_100 = rf"(?:(?:{'|'.join(_TENS)})(?:[- ](?:{'|'.join(_SMALL[1:10])})\b)?|{'|'.join(_SMALL)})\b"
_SCALE = r"(?:dozen|hundred|thousand|million|billion)\b"
_NUMBER = re.compile(
    r"(?P<sign>(?<![^\s(:=\"'$€£])-[$€£]?|\b(?:minus|negative) [$€£]?)?"
    r"(?:(?<![\d.])(?<![a-wyz])"
    r"(?P<digits>\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)|\d+(?:[.,]\d+)?|(?<!\w)\.\d+)(?!\d|st\b|nd\b|rd\b|th\b)"
    rf"(?P<scale>k\b| {_SCALE})?"
    rf"|\b(?P<vague>{'|'.join(sorted(_VAGUE, reverse=True))})\b"
    rf"|\b(?P<words>(?:{_BELOW_100}|a(?= {_SCALE}))(?:[ -]{_SCALE}(?:(?: and)? {_BELOW_100})?){{0,6}})"
    rf"(?![ -](?:{'|'.join(_ORDINALS[:9])})\b))"
    r"(?P<half> and a half)?(?P<percent>\s?(?:%|per ?cent))?"
)
# Where these words count nothing.
_IDIOM = re.compile(
    r"\b(?:which|the|this|that|each|every|any|some|another|right|wrong|other|latest|last|new|old) one\b"
    r"|\bone (?:moment|second|more thing|thing)\b|\bat once\b|\bonce (?:you|i|it|we|the|they|again|more)\b"
    r"|\bno(?: (?:idea|clue|way|access|information|answer|problem|worries|longer|one knows)\b|[,.])"
)


def whole(text: str) -> int:
    """The value of `4`, `4th`, `twenty-first` or `two hundred and six`."""
    if text[0].isdigit():
        return int(text.rstrip("stndrh"))
    total = group = 0
    for word in text.replace("-", " ").split():
        if word not in _SCALES:
            group += _VALUES[word]
        elif _SCALES[word] < 1000:
            group = max(group, 1) * _SCALES[word]
        else:
            total, group = total + group * _SCALES[word], 0
    return total + group


def numbers_in(text: str) -> Iterator[tuple[tuple[int, int], float, bool, bool]]:
    """Each number's span and value, whether it is a percentage, and whether it may be no number at all."""
    idioms: set[int] | None = None
    for match in _NUMBER.finditer(text):
        is_vague = bool(match["vague"]) or match[0] == "one"
        if is_vague:
            if idioms is None:
                idioms = {place for idiom in _IDIOM.finditer(text) for place in range(*idiom.span())}
            if match.start() in idioms:
                continue
        if digits := match["digits"]:
            is_grouped = re.match(r"\d{1,3}(,\d{3})+(?!\d)", digits)
            value = float(digits.replace(",", "" if is_grouped else "."))
            value *= _SCALES[match["scale"].strip()] if match["scale"] else 1
        else:
            value = _VAGUE[match["vague"]] if match["vague"] else whole(match["words"])
        value += 0.5 * bool(match["half"])
        yield match.span(), -value if match["sign"] else value, bool(match["percent"]), is_vague
