"""Designs pop-ups, cookie banners and loading screens."""

import random
from typing import Any, NamedTuple

from orchard_gym.envs.gui.browser.cover import Design
from orchard_gym.envs.gui.noise import wording
from orchard_gym.envs.gui.noise.wording import Pitch

PATIENCE = 2  # seconds that a careful agent waits before it looks again

Pane = dict[str, Any]

_FONTS = ("Arial, sans-serif", "sans-serif", "Georgia, serif", "Verdana, sans-serif")
_ACCENTS = ("#1a66d2", "#0b7a53", "#b8321f", "#6a3fb5", "#b3550a", "#0e7184", "#b81d63")
_PAPERS = (("#fff", "#1d2127"), ("#fdf7ea", "#33291a"), ("#eef3fa", "#16233a"), ("#23272f", "#f1f2f4"))
_SMALL = 400  # pixels of width or height


class Obstacle(NamedTuple):
    """Attributes:
    steps: That it takes a careful agent to get rid of it.
    """

    design: Design
    steps: int
    detail: str


def draw(kind: str, level: int, rng: random.Random, viewport: tuple[int, int]) -> Obstacle:
    is_small = min(viewport) < _SMALL
    paper, ink = rng.choice(_PAPERS)
    style = {
        "font": rng.choice(_FONTS),
        "size": "10px" if is_small else f"{rng.randint(13, 16)}px",
        "accent": rng.choice(_ACCENTS),
        "paper": paper,
        "ink": ink,
        "round": f"{rng.choice((0, 3, 6, 12))}px",
        "gap": "4px" if is_small else f"{rng.randint(12, 40)}px",
        "width": f"{rng.randint(22, 32)}em",
        "shade": f"rgb(12 16 24 / {rng.randint(25, 60)}%)",
        "across": "center",
        "down": "center",
        "align": "start",
        "indent": "0",
        "flow": "column",
        "basis": "auto",
    }
    return {"popup": _popup, "banner": _banner, "slow": _loading}[kind](level, rng, style)


def _popup(level: int, rng: random.Random, style: dict[str, str]) -> Obstacle:
    subject, pitch = rng.choice(list(wording.POPUPS.items()))
    if subject == "chat invitation":
        style |= {"across": rng.choice(("start", "end", "end")), "down": "end", "width": "21em"}
    else:
        style |= {"down": rng.choice(("center", "center", "start", "end"))}
        style |= rng.choice(({}, {"align": "center", "indent": ".8em"}, {"across": "end"}))
    insists = level == 3 and rng.random() < 0.5
    way_out = 2 if insists else None
    offer = _button(rng.choice(pitch.offers), "bold", 1)
    refusal = _button(rng.choice(wording.REFUSALS), "plain" if level == 1 else "faint", way_out)
    cross = _button(wording.CLOSE, "cross" if level == 1 else "speck", way_out)
    buttons = rng.sample([offer, refusal], 2)
    if level == 1:
        buttons.append(cross)
    elif rng.random() < 0.6:
        buttons = [offer, *[_button(rng.choice(wording.DECOYS), "plain", 1)] * (level == 3), cross]
    panes = [
        _opening(pitch, rng, buttons),
        _pane(pitch.sequel, rng, [_button(wording.BACK, "plain", 0), _button(wording.CLOSE, "plain", None)]),
        _pane(rng.choice(wording.SECOND_THOUGHTS), rng, [offer, refusal | {"leads_to": None}]),
    ]
    detail = f"A pop-up ({subject}) blocked the page{', and asked twice' * insists}."
    return Obstacle(Design(style, panes, closes_on_escape=level == 1), 1 + insists, detail)


def _banner(level: int, rng: random.Random, style: dict[str, str]) -> Obstacle:
    style |= {"down": rng.choice(("end", "end", "start")), "shade": f"rgb(12 16 24 / {rng.randint(12, 35)}%)"}
    if rng.random() < 0.7:
        style |= {"width": "100%", "gap": "0px", "round": "0", "flow": "row wrap", "basis": "24em"}
    else:
        style |= {"across": rng.choice(("start", "center", "end"))}
    pitch = wording.COOKIES
    accept = _button(rng.choice(wording.ACCEPTANCES), "bold", None)
    reject = _button(rng.choice(wording.REJECTIONS), "plain" if level == 1 else "faint", None)
    manage = _button(rng.choice(pitch.offers), "plain" if level < 3 else "faint", 1)
    hides_refusal = level == 3 and rng.random() < 0.6
    buttons = [accept, manage] if hides_refusal else [accept, reject, *[manage] * (level > 1)]
    panes = [
        _opening(pitch, rng, rng.sample(buttons, len(buttons))),
        _pane(pitch.sequel, rng, [accept, reject, _button(wording.BACK, "faint", 0)]),
    ]
    return Obstacle(Design(style, panes), 1 + hides_refusal, "A cookie banner blocked the page.")


def _loading(level: int, rng: random.Random, style: dict[str, str]) -> Obstacle:
    sign, waits = rng.choice(("", "spinner", "skeleton")), rng.randint(1, level)
    style |= {"shade": rng.choice(("#fff", "#fafafa", "#f3f4f6"))}
    bars = []
    if sign == "skeleton":
        style |= {"down": "start"}
        bars = [(rng.randint(30, 85), rng.choice((1, 1, 1, 2, 6))) for _ in range(rng.randint(6, 14))]
    design = Design(style, [{"sign": sign, "bars": bars}], seconds=waits * PATIENCE)
    shown = f"a {sign}" if sign else "nothing"
    return Obstacle(design, waits, f"The page showed {shown} for {design.seconds} seconds.")


def _button(label: str, look: str, leads_to: int | None) -> dict[str, Any]:
    return {"label": label, "look": look, "leads_to": leads_to}


def _opening(pitch: Pitch, rng: random.Random, buttons: list[dict[str, Any]]) -> Pane:
    return _pane((rng.choice(pitch.titles), rng.choice(pitch.texts)), rng, buttons)


def _pane(words: tuple[str, str], rng: random.Random, buttons: list[dict[str, Any]]) -> Pane:
    text = words[1].format(day=rng.choice(wording.DAYS), number=rng.randint(10, 45))
    return {"title": words[0], "text": text, "buttons": buttons}
