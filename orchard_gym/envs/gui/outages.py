"""Signs that a real site is down, or is keeping robots out."""

import re
import urllib.error
import urllib.request

from orchard_gym.envs.gui.steps import Page, ScriptError

_SIGNS = """({
  status: performance.getEntriesByType("navigation")[0]?.responseStatus ?? 0,
  isError: location.protocol === "chrome-error:",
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
_PROBE_SECONDS = 15


def outage_on(page: Page, *, is_start: bool, start_url: str = "") -> str:
    """What is wrong with the site, or nothing. Later, an error page may be the agent's own doing."""
    try:
        signs = page.evaluate(_SIGNS)
    except ScriptError:
        return ""
    words = _NOTICE.sub("", f"{signs['title']}\n{signs['text']}")
    is_challenge = _CHALLENGE_TEXT.search(words) or any(map(_CHALLENGE_FRAME.search, signs["frames"]))
    if is_challenge and len(signs["text"]) < _SHORT_PAGE:
        return "shows a captcha"
    if is_start:
        return f"answers with HTTP {signs['status']}" if signs["status"] >= 400 else ""
    return _probe(start_url) if signs["isError"] or signs["status"] >= 400 else ""


def _probe(url: str) -> str:
    try:
        urllib.request.urlopen(url, timeout=_PROBE_SECONDS).close()
    except urllib.error.HTTPError as error:
        return f"answers with HTTP {error.code}" if error.code >= 500 or error.code == 429 else ""
    except OSError as error:
        return f"cannot be reached ({error})"
    return ""
