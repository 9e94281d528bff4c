"""Find a Chromium: the one that is named, else a headless shell, else a full one."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from orchard_gym.core.errors import Fault

SETTING = "ORCHARD_BROWSER"
HOW_TO_INSTALL = (
    "Run `playwright install --with-deps chromium-headless-shell` or, on Debian, "
    f"`apt-get install chromium-headless-shell`; or set {SETTING} to a Chromium's path."
)

_SHELLS = ("chromium-headless-shell", "chrome-headless-shell", "headless_shell")
_FULL = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_MAC_APPS = ("Chromium", "Google Chrome")


def find_browser() -> str:
    if named := os.environ.get(SETTING):
        if path := shutil.which(os.path.expanduser(named)):
            return os.path.abspath(path)
        message = f"{SETTING} is {named!r}, which is not a program that you may run. Correct it, or unset it."
        raise Fault(message, code="browser_unavailable")
    if path := find_shell() or next(filter(None, map(shutil.which, _full_ones())), None):
        return path
    raise Fault(f"No Chromium was found. {HOW_TO_INSTALL}", code="browser_unavailable")


def find_shell() -> str | None:
    installed = _playwrights("chromium_headless_shell", *(f"*/{name}" for name in _SHELLS))
    return next(filter(None, map(shutil.which, [*installed, *_SHELLS])), None)


def _full_ones() -> Iterator[str]:
    yield from _playwrights("chromium", "*/chrome", "*/*.app/Contents/MacOS/*")
    yield from _FULL
    yield from (f"/Applications/{name}.app/Contents/MacOS/{name}" for name in _MAC_APPS)


def _playwrights(product: str, *programs: str) -> Iterator[str]:
    """What `playwright install` has put on this machine, newest first."""
    revisions = [
        (int(number), folder)
        for folder in _playwright_folder().glob(f"{product}-*")
        if (number := folder.name.rpartition("-")[2]).isdecimal()
    ]
    for _, folder in sorted(revisions, reverse=True):
        yield from (str(path) for program in programs for path in folder.glob(program))


def _playwright_folder() -> Path:
    named = os.environ.get("PLAYWRIGHT_BROWSERS_PATH")
    if named == "0":
        import playwright

        return Path(playwright.__file__).parent / "driver/package/.local-browsers"
    if named:
        return Path(named).absolute()
    if sys.platform == "darwin":
        return Path.home() / "Library/Caches/ms-playwright"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ms-playwright"
