"""What a text makes of a thing that it mentions: whether it denies it, doubts it or calls it past."""

import functools
import re

from orchard_gym.envs.claw.verifier.mentions import Mention, Text

_REACH = 60  # characters to look back
_FILLER = (
    r"(?: (?:on|at|in|to|be|been|being|the|a|for|by|from|with|yet|going|actually|really|very|scheduled"
    r"|planned|set|time|date|price|quote|amount|total|of|was|is|it)){0,6}"
)
_LEAD_IN = r":? ?[$€£\"'“(]{0,3}$"
_DENIED = re.compile(
    r"\b(?:(?<!why )not|never|neither|nor|no longer|no need|instead of|rather than"
    rf"|not (?:think|sure)(?: if| whether| that)?(?: (?:i|we|it|that)(?: will|'ll)?)?){_FILLER}{_LEAD_IN}"
)
_WRONG = re.compile(r" ?(?:is|was) (?:wrong|incorrect|not (?:right|correct|it|the (?:one|answer))\b)")
_DOUBTED = re.compile(rf"\b(?:might|may (?:be|have to|need to)|might (?:have|need) to){_FILLER}{_LEAD_IN}")
_BOUND_BEFORE = re.compile(rf"\b(?:(?:more|less|fewer) than|at (?:least|most)|up to|over|under){_LEAD_IN}")
_BOUND_AFTER = re.compile(r"\+| or (?:more|less|fewer)\b")
_FORMER = re.compile(
    r"(?:\b(?:previously|originally|formerly|initially|original|previous|initial|old|earlier|used to|up from"
    rf"|down from)(?: quoted)?|\(was){_FILLER}{_LEAD_IN}"
)
_IN_SENTENCE = r"(?:[^.!?\n]|\.(?=\w)|(?<=\.m)\.)"
_MOVED = re.compile(
    r"\b(?:(?:mov|reschedul|chang|updat|revis|postpon|rais|reduc|increas)(?:e|ed|es|ing)"
    r"|(?:push|shift|switch|correct|lower)(?:ed|ing)?|dropped|brought|went (?:up|down))\b"
    rf"(?:(?:(?! to ){_IN_SENTENCE}){{0,80}}? from (?P<old>{_IN_SENTENCE}{{1,60}}?) to "
    rf"|{_IN_SENTENCE}{{0,80}}?[ (]from (?P<last>(?:(?! to | until |-){_IN_SENTENCE}){{1,40}})"
    r"(?:[.!\n](?!\w)|$))"
)
_ARROW = re.compile(r" ?(?:→|->|=>)")
_SAME_MOMENT = re.compile(r"[ ,]{0,2}(?:(?:at|on|the|from) )?")
_COUNTED = re.compile(r"\b(?:only|just|exactly|is|are|was|were|have|has|had|found) $")


class Claims(Text):
    def is_denied(self, mention: Mention) -> bool:
        return self._follows(_DENIED, mention) or bool(_WRONG.match(self.folded, mention.end))

    def is_doubted(self, mention: Mention) -> bool:
        return self._follows(_DOUBTED, mention)

    def is_bound(self, number: Mention) -> bool:
        """As in `more than 15`."""
        return self._follows(_BOUND_BEFORE, number) or bool(_BOUND_AFTER.match(self.folded, number.end))

    def is_counted(self, number: Mention) -> bool:
        """As in `just one`."""
        return self._follows(_COUNTED, number)

    def is_former(self, mention: Mention) -> bool:
        return self._follows(_FORMER, mention) or self.is_replaced(mention)

    def is_replaced(self, mention: Mention) -> bool:
        """As the X in `moved from X to Y`."""
        return mention.start in self._replaced or bool(_ARROW.match(self.folded, mention.end))

    def _follows(self, pattern: re.Pattern[str], mention: Mention) -> bool:
        start = self._moments.get(mention.start, mention.start) if mention.readings else mention.start
        return bool(pattern.search(self.folded, max(start - _REACH, 0), start))

    @functools.cached_property
    def _replaced(self) -> set[int]:
        matches = _MOVED.finditer(self.folded) if "from " in self.folded else ()
        return {place for m in matches for place in range(*m.span("old" if m["old"] else "last"))}

    @functools.cached_property
    def _moments(self) -> dict[int, int]:
        """Where `Tuesday 4 March at 2-3 pm` starts, by the start of each part: a `not` covers them all."""
        kinds = (self.weekdays, self.dates, self.times)
        starts: dict[int, int] = {}
        first, last, seen = 0, 0, set[int]()
        for start, end, kind in sorted((m.start, m.end, k) for k, each in enumerate(kinds) for m in each):
            between = self.folded[last:start]
            is_part = between.strip() == "-" if kind in seen else _SAME_MOMENT.fullmatch(between)
            if not seen or not is_part:
                first, seen = start, set()
            starts[start], last = first, end
            seen.add(kind)
        return starts
