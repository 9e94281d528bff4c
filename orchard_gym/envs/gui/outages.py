"""Signs that a page is an error, or is there to keep robots out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote_plus

from orchard_gym.envs.gui.steps import Page, ScriptError

_SIGNS = """({
  status: performance.getEntriesByType("navigation")[0]?.responseStatus ?? 0,
  type: document.contentType,
  title: document.title,
  text: (document.body?.innerText ?? "").slice(0, 2000),
  frames: [...document.querySelectorAll("iframe")]
    .filter((frame) => frame.offsetHeight > 50).map((frame) => frame.src),
})"""
_CHALLENGE_TEXT = re.compile(
    r"captcha|(verify|confirm|prove)(ing)? (that )?you(['’]re| are) (a )?(human|not a (ro)?bot)|not a robot"
    r"|are you (a )?(human|robot)|unusual traffic|checking your browser|press (&|and) hold"
    r"|characters you see|robot check|^just a moment",
    re.IGNORECASE,
)
_CHALLENGE_FRAME = re.compile(
    r"captcha(?!.*size=invisible)|challenges\.cloudflare\.com|arkoselabs", re.IGNORECASE
)
_NOTICE = re.compile(r"protected by (re|h)captcha", re.IGNORECASE)
_SHORT_PAGE = 1000  # characters; a longer one is about captchas, or has one in a form


@dataclass(frozen=True)
class Signs:
    status: int = 0  # also for a page that is blank, could not be loaded or is gone
    type: str = ""
    title: str = ""
    text: str = ""
    frames: Sequence[str] = ()

    @classmethod
    def of(cls, page: Page) -> Self:
        try:
            return cls(**page.evaluate(_SIGNS))
        except ScriptError:
            return cls()

    def shows_captcha(self, typed: str = "") -> bool:
        """Words that the agent has typed do not count: a page may simply be showing them."""
        words = _NOTICE.sub("", f"{self.title}\n{self.text}")
        own = _letters(unquote_plus(typed))
        is_worded = any(_letters(found[0]) not in own for found in _CHALLENGE_TEXT.finditer(words))
        return len(self.text) < _SHORT_PAGE and (is_worded or any(map(_CHALLENGE_FRAME.search, self.frames)))


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text.lower()))
