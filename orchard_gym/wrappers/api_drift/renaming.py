"""What the next version of an API would call its tools and arguments."""

import functools
import itertools
import random
import re
import unicodedata
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

VERSIONS = 32  # few enough for their names to be cached
_MAX_NAME = 64
_WORD = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+|\d+[a-z]?(?![a-z])|\d+|[A-Z]")
_LINKS = frozenset({"to", "from", "by", "for", "of", "in", "on", "with", "up", "out", "back", "all", "new"})


def _table(text: str) -> dict[str, list[str]]:
    """From `word: choice choice; word: choice`."""
    rows = (row.partition(":") for row in text.split(";"))
    return {word.strip(): choices.split() for word, _, choices in rows}


_VERBS = _table("""
    get: fetch retrieve; fetch: get retrieve; retrieve: get fetch; list: browse enumerate; read: load;
    search: find query; find: search locate; lookup: resolve match; view: show inspect; show: view display;
    display: show; add: insert; create: make add; delete: remove erase; remove: delete drop;
    edit: modify update; update: modify edit; change: set update; set: assign; send: post dispatch;
    reply: respond; forward: relay; move: transfer relocate; download: save; save: store keep;
    cancel: revoke abort; write: put save; report: share post; wait: pause sleep; check: verify;
    select: choose pick; press: hit; switch: activate focus; close: dismiss; run: execute
""")
_TOOL_WORDS = _VERBS | _table("""
    email: mail; emails: mails; conversation: thread; conversations: threads; participant: member;
    apartment: listing flat; apartments: listings flats; details: info; cart: basket; ride: trip;
    rides: trips; quotation: quote estimate; last: latest; recent: latest; notification: alert;
    history: log; discount: promo coupon; goto: open visit; ask: question consult; regex: pattern
""")
_ARGUMENT_WORDS = _table("""
    path: pathname filepath; start: from; end: to; id: identifier key; ids: identifiers keys;
    idx: position index; index: position; location: place; datetime: date_and_time; min: minimum;
    max: maximum; email: mail; conversation: thread; apartment: listing flat; ride: trip;
    discount: promo coupon; dest: target; source: origin; phone: telephone; zip: postal;
    point: position coordinate; element: node; url: link
""")
# These hold only for a name of one word: `message` is a text, but `message_id` is no text's id.
_TOOLS = _TOOL_WORDS | _table("""
    bash: shell run_command terminal; submit: finish hand_in; done: finish complete; click: mouse_click;
    hover: mouse_over; drag: drag_and_drop; scroll: mouse_wheel; ls: list_folder; cat: print_file;
    mv: move rename; rm: remove delete; mkdir: make_folder; makedirs: make_folders; info: stat metadata;
    tree: walk; checkout: place_order; write: enter_text fill
""")
_ARGUMENTS = _ARGUMENT_WORDS | _table("""
    content: body text; body: content text; text: content string; message: text content;
    query: search_query query_text; command: script command_line; old: search_text old_text;
    new: replacement new_text; limit: max_results page_size; offset: skip start_offset; title: heading;
    description: details; recipients: addressees to; timeout: max_wait; quantity: count units;
    amount: quantity; updates: changes; attendees: guests invitees; assignee: owner; job: occupation;
    response: answer reply; seconds: duration_seconds; clicks: click_count; presses: repeats;
    option: choice; recursive: recurse; start: begin; end: finish
""")
_SHORT = _table("""
    message: msg; messages: msgs; conversation: conv; conversations: convs; description: desc;
    calendar: cal; event: evt; events: evts; apartment: apt; apartments: apts; attachment: attach;
    attachments: atts; number: num; quantity: qty; address: addr; location: loc; current: curr;
    notification: notif; product: prod; products: prods; delete: del; update: upd; command: cmd;
    directory: dir; source: src; destination: dst; index: idx; position: pos; element: elem;
    seconds: secs; datetime: dt; subject: subj; recipients: rcpts; response: resp; button: btn;
    amount: amt; text: txt; user: usr; group: grp; history: hist; document: doc; service: svc;
    bedrooms: beds; bathrooms: baths; property: prop; square: sq; count: cnt; execute: exec; query: qry;
    option: opt; direction: dirn; information: info; password: pwd; account: acct; question: qn;
    coordinate: coord; replacement: repl; string: str; terminal: term; shell: sh; reference: ref
""")


class Style(NamedTuple):
    """One version of an API, whose conventions hold for all of its tools."""

    version: int
    level: int

    def pick(self, what: str, choices: Sequence[str]) -> str:
        return choices[_dice(self.version, what) % len(choices)]


@functools.lru_cache(maxsize=16_384)
def _dice(version: int, what: str) -> int:
    return random.Random(zlib.crc32(f"{version} {what}".encode())).getrandbits(30)


class Renamed(NamedTuple):
    """`gist` is the name without its conventions. Two names that share one would be mixed up."""

    name: str
    gist: str


class RenamedArguments(NamedTuple):
    new_by_old: Mapping[str, str]
    old_by_new: Mapping[str, str]
    summary: str


def words_of(name: str) -> list[str]:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return [word.lower() for word in _WORD.findall(plain)]


def gist_of(name: str) -> str:
    return "".join(words_of(name))


def split_app(name: str) -> tuple[str, str]:
    app, _, function = name.rpartition("__")
    return (app, function) if app and function else ("", name)


def _joined(words: Iterable[str], case: str) -> str:
    first, *rest = filter(None, words)
    if case == "snake":
        return "_".join([first, *rest])
    return "".join([first if case == "camel" else first.capitalize(), *map(str.capitalize, rest)])


def _reworded(words: list[str], synonyms: Mapping[str, list[str]], style: Style) -> list[str]:
    def choices(word: str) -> list[str]:
        # At level 3 half of the words that have a short form are shortened as they are.
        if style.level > 2 and word in _SHORT and style.pick(f"shorten {word}", "yn") == "y":
            return [word]
        return synonyms.get(word, [word])

    if style.level > 1:
        words = [part for word in words for part in style.pick(word, choices(word)).split("_")]
    return [_SHORT.get(word, [word])[0] for word in words] if style.level > 2 else words


@functools.lru_cache(maxsize=16_384)
def _tool_name(old: str, style: Style, attempt: int) -> Renamed:
    """A first attempt that is taken gives up its synonyms, and later ones count versions up."""
    app, function = split_app(old)
    plain = words_of(function) or ["tool"]
    wording = style._replace(level=1) if attempt else style
    synonyms = _TOOL_WORDS if plain[1:] else _TOOLS
    verb, rest = _reworded(plain[:1], synonyms, wording), _reworded(plain[1:], synonyms, wording)
    may_turn = plain[0] in _VERBS and _LINKS.isdisjoint(plain)
    words = (
        [*rest, *verb]
        if may_turn and style.pick("verb", ("first", "first", "last")) == "last"
        else verb + rest
    )
    case = style.pick("case", ("snake", "snake", "camel", "camel", "pascal"))
    prefix, suffix = style.pick("affix", ("-", "-", "-", "api-", "tool-", "v2-", "-v2", "-v3")).split("-")
    separator = style.pick("separator", ("_", "__"))

    def spelt(suffix: str) -> str:
        if owner := words_of(app):
            name = f"{_joined([prefix, *owner], case)}{separator}{_joined(words, case)}"
        else:
            name = _joined([prefix, *words], case)
        return _with_suffix(name, suffix, case)

    if attempt > 1:
        suffix = f"v{attempt + 2}"
    name = spelt(suffix)
    return Renamed(spelt("v2") if name == old else name, gist_of(app) + "".join(verb + rest))


def _with_suffix(name: str, suffix: str, case: str) -> str:
    ending = suffix and (f"_{suffix}" if case == "snake" else suffix.capitalize())
    room = _MAX_NAME - len(ending)
    if len(name) > room:  # the app is at one end, and what tells its tools apart mostly at the other
        name = name[: room // 2] + name[room // 2 - room :]
    return name + ending


def tool_names(
    tools: Iterable[str], taken: frozenset[str], gists: Mapping[str, str], style: Style
) -> dict[str, str]:
    """Each tool's new name, none of them `taken`. `gists` has the tool that each old gist belongs to."""
    names: dict[str, str] = {}
    used, owners = set(taken), dict(gists)
    for old in tools:
        attempt, (name, gist) = 0, _tool_name(old, style, 0)
        while name in used or (not attempt and owners.setdefault(gist, old) != old):
            attempt += 1
            name = _tool_name(old, style, attempt).name
        used.add(name)
        names[old] = name
    return names


@functools.lru_cache(maxsize=16_384)
def _argument_names(arguments: tuple[str, ...], style: Style, avoided: frozenset[str]) -> RenamedArguments:
    case = style.pick("argument case", ("camel", "camel", "pascal", "snake"))
    prefix, suffix = style.pick("argument affix", ("-value", "-param", "-arg", "input-", "arg-")).split("-")
    used, owners = {*arguments, *avoided}, {gist_of(old): old for old in arguments}
    names = {}
    for old in arguments:
        plain = words_of(old) or ["value"]
        words = _reworded(plain, _ARGUMENT_WORDS if plain[1:] else _ARGUMENTS, style)
        if owners.setdefault("".join(words), old) != old:
            words = plain
        marked = _joined([prefix, *words, suffix], case)
        candidates = itertools.chain(
            (_with_suffix(name, "", case) for name in (_joined(words, case), marked)),
            (_with_suffix(marked, f"v{number}", case) for number in itertools.count(2)),
        )
        names[old] = next(name for name in candidates if name not in used)
        used.add(names[old])
    summary = ", ".join(f"{old} is now {new}" for old, new in names.items())
    return RenamedArguments(names, {new: old for old, new in names.items()}, f"{summary}.")


def argument_names(arguments: tuple[str, ...], taken: frozenset[str], style: Style) -> RenamedArguments:
    """Only the names that were in the way are part of the cache's key, so toolboxes share its entries."""
    avoided: frozenset[str] = frozenset()
    while not taken.isdisjoint((renamed := _argument_names(arguments, style, avoided)).old_by_new):
        avoided |= taken.intersection(renamed.old_by_new)
    return renamed
