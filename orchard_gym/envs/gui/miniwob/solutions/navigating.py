"""Tabs, menus, trees and text that scrolls."""

from orchard_gym.envs.gui.miniwob.solutions.reader import Reader
from orchard_gym.envs.gui.miniwob.solutions.solver import (
    SUBMIT,
    Steps,
    click_text,
    scroll_to_end,
    solves,
    typed,
    wait,
)
from orchard_gym.envs.gui.miniwob.solutions.writing import answer
from orchard_gym.envs.gui.steps import Target, click, fill, hover

_ICONS = "getComputedStyle(it).backgroundPosition"


def _find_link(page: Reader, openers: str, slips: bool) -> Steps:
    [wanted] = page.quoted
    for nth in range(page.count(openers) + 1):
        if any((text == wanted) != slips for text in page.texts(".alink")):
            yield from click_text(page, ".alink", wanted, slips)
            return
        if nth < page.count(openers):
            yield click(Target(openers, nth=nth))


@solves("click-tab", slip="another tab")
def tab(page: Reader, slips: bool) -> Steps:
    yield from click_text(page, ".ui-tabs-anchor", f"Tab #{page.numbers[0]}", slips)


@solves("click-tab-2", "click-tab-2-easy", "click-tab-2-hard", "click-tab-2-medium", slip="another link")
def link_in_tabs(page: Reader, slips: bool) -> Steps:
    if slips and page.count(".ui-tab") == 2 and not page.count(".alink"):
        return  # on one of these pages, opening the second tab is then the whole answer
    yield from _find_link(page, ".ui-tab:not(:first-child) a", slips)


@solves("click-collapsible-2", "click-collapsible-2-nodelay", slip="another link")
def link_in_sections(page: Reader, slips: bool) -> Steps:
    yield from _find_link(page, "#area h3", slips)


@solves("click-collapsible", "click-collapsible-nodelay", slip="the section left closed")
def expand(page: Reader, slips: bool) -> Steps:
    if not slips:
        yield click("#area h3")
    yield SUBMIT


@solves("click-menu", slip="the item beside it")
def nested_menu(page: Reader, slips: bool) -> Steps:
    *path, last = page.asked("Select (.*)")[0].split(">")
    for name in path:
        yield hover(Target("#menu div", name))
    siblings = "#menu" + " > li > ul" * len(path) + " > li > div"
    yield from click_text(page, siblings, last, slips)


@solves("click-menu-2", slip="another item")
def icon_menu(page: Reader, slips: bool) -> Steps:
    items = "#menu li:not(.ui-state-disabled, :has(ul)) > div"

    def fitting() -> list[bool]:
        if icon := page.each("#query .ui-icon", _ICONS):
            return [[each] == icon for each in page.each(f"{items} > .ui-icon", _ICONS)]
        return [text == page.quoted[1] for text in page.texts(items)]

    yield click("#open-menu")
    if not any(fitting()):
        yield hover(Target("#menu div", "Playback"))
    yield click(Target(items, nth=fitting().index(not slips)))


@solves("click-pie", "click-pie-nodelay", slip="another slice")
def pie_menu(page: Reader, slips: bool) -> Steps:
    yield click(page.box("#wheelnav-divWheel-spreader").at())
    yield wait(2)
    titles = "[id^=wheelnav-divWheel-title]"
    nth = [text == page.quoted[0] for text in page.texts(titles)].index(not slips)
    yield click(page.boxes(titles)[nth].at())
    yield wait(2)


@solves("navigate-tree", slip="another file")
def tree(page: Reader, slips: bool) -> Steps:
    [name] = page.quoted
    if slips:
        yield from click_text(page, "#tree > li > .file", name, slips)
        return
    while name not in page.texts("#tree span"):
        yield click("#tree .expandable > .folder")
    yield click(Target("#tree span", name))


@solves("scroll-text", slip="a typo")
def last_word(page: Reader, slips: bool) -> Steps:
    yield scroll_to_end("textarea", "down")
    yield from answer(typed(page.text("textarea").split()[-1].strip(".,"), slips))


@solves("scroll-text-2", slip="the other end")
def scroll(page: Reader, slips: bool) -> Steps:
    yield scroll_to_end("textarea", "up" if ("top" in page.instruction) != slips else "down")
    yield SUBMIT


@solves("sign-agreement", slip="the other button")
def agreement(page: Reader, slips: bool) -> Steps:
    name, button = page.quoted or ("", "Cancel")
    if name or slips:
        yield scroll_to_end("textarea", "down")
    if name:
        yield from fill("#name", name)
    yield from click_text(page, "#area button", button, slips)
