"""Reword a tool's description by rules that drop nothing."""

import functools
import re

from orchard_gym.wrappers.api_drift.renaming import Style, words_of

_IMPERATIVE = re.compile(
    r"(Add|Append|Ask|Book|Calculate|Cancel|Change|Check|Choose|Click|Close|Compute|Convert|Copy|Count"
    r"|Create|Delete|Download|Draw|Edit|End|Fetch|Find|Finish|Forward|Get|Give|Go|Let|List|Load|Look|Make"
    r"|Mark|Move|Open|Order|Pay|Press|Put|Read|Refund|Remove|Rename|Repeat|Replace|Reply|Return|Run|Save"
    r"|Scroll|Search|Send|Set|Show|Start|Stop|Switch|Take|Tell|Update|Upload|Write),? (?!of\b)"
)
_THING = re.compile(r"(An?|The|One|All|Every|Each|Your|Today's) ")
_QUESTION = re.compile(r"(How many|Whether|What is) ")
# Before any relative clause, these make a whole sentence of what began as a thing's name.
_SENTENCE = re.compile(
    r"(?:(?!\b(?:that|whose|which|who)\b)[^.,;])*\b(?:is|are|must|will|can|may|should|has|have|returns|tool)\b"
)
_BEFORE_ACTION = ("Use this to", "Lets you", "Call this to", "This function lets you", "Allows you to")
_BEFORE_THING = ("Returns", "Gives you", "Retrieves", "Use this to get", "Responds with")
_LABELS = ("Purpose:", "Summary:", "What it does:", "Usage:")

# Whole phrases, since a single word may be a field's name or a value.
_SYNONYMS = {
    "newest first": ("most recent first", "from newest to oldest"),
    "earliest first": ("from earliest to latest", "in chronological order"),
    "a page of": ("one page of", "a single page of"),
    "holds the query": ("contains the query", "includes the query"),
    "hold the query": ("contain the query", "include the query"),
    "holds this text": ("contains this text", "includes this text"),
    ", and get": (", and receive", ", and get back"),
    "change some fields": ("update selected fields", "modify certain fields"),
    "delete a": ("remove a", "erase a"),
    "delete an": ("remove an", "erase an"),
    "create a": ("make a", "set up a"),
    "show a": ("display a", "present a"),
    "run a": ("execute a",),
    "choose an": ("pick an", "select an"),
    "by default": ("unless specified otherwise,", "if not specified,"),
    "such as": ("like", "for example"),
    "in place of": ("instead of", "rather than"),
    "at most": ("no more than",),
    "up to": ("at most", "no more than"),
    "it must": ("it has to", "it needs to"),
    "let time pass": ("let time go by",),
    "one after another": ("in sequence", "one by one"),
    "have the work checked": ("get the work checked", "have the work evaluated"),
}
_SHORT = {
    "for example": "e.g.",
    "at most": "max.",
    "no more than": "max.",
    "information": "info",
    "with": "w/",
    "without": "w/o",
    "and": "&",
    "message": "msg",
    "messages": "msgs",
    "regular expression": "regex",
}
_LITERAL = r"""`[^`]*`|"[^"]*"|“[^”]*”|(?<!\w)'[^']*'(?!\w)|\[[^\]]*\]|\{[^}]*\}"""


def _finder(phrases: list[str]) -> re.Pattern[str]:
    starts = (
        (f"(?<![^ \\n])[{each[0]}{each[0].upper()}]" if each[0] != "," else ",") + each[1:]
        for each in phrases
    )
    return re.compile(rf"{_LITERAL}|(?P<phrase>{'|'.join(starts)})(?=[ \n]|[.,;](?!\w)|$)")


_FIND_SYNONYM, _FIND_SHORT = _finder(list(_SYNONYMS)), _finder(list(_SHORT))


@functools.lru_cache(maxsize=8192)
def description(text: str, tool: str, style: Style) -> str:
    """It always differs from the text."""
    if not text:
        return f"{style.pick('label', _LABELS)} {' '.join(words_of(tool)) or tool}."
    reworded = rephrased(text, style)
    if _IMPERATIVE.match(text):
        opening = style.pick("action", _BEFORE_ACTION)
    elif _QUESTION.match(text):
        opening = style.pick("question", ("Tells you", "Reports", "Use this to learn"))
    elif _THING.match(text) and not _SENTENCE.match(text):
        opening = style.pick("thing", _BEFORE_THING)
    else:
        return f"{style.pick('label', _LABELS)} {reworded}"
    return f"{opening} {reworded[0].lower()}{reworded[1:]}"


@functools.lru_cache(maxsize=8192)
def rephrased(text: str, style: Style) -> str:
    """With the level's synonyms and abbreviations. What is quoted or in brackets stays."""

    def synonym(found: re.Match[str]) -> str:
        if not (phrase := found["phrase"]):
            return found[0]
        if phrase.lower() == "up to" and not found.string[found.end() + 1 :][:1].isdigit():
            return phrase
        new = style.pick(phrase.lower(), _SYNONYMS[phrase.lower()])
        new = new.removesuffix(",") if found.string.startswith((",", ".", ";"), found.end()) else new
        return new[0].upper() + new[1:] if phrase[0].isupper() else new

    if style.level > 1:
        text = _FIND_SYNONYM.sub(synonym, text)
    if style.level > 2:
        text = _FIND_SHORT.sub(lambda found: _SHORT.get(found[0], found[0]), text)
    return text
