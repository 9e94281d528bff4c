"""What varies around a task: the product's name, its colours and type, and the page's furniture."""

import random
from dataclasses import dataclass

_BRANDS = [
    "Alderly",
    "Brightwell",
    "Cobalto",
    "Driftline",
    "Emberly",
    "Fernway",
    "Glintbox",
    "Hollowpine",
    "Inkstead",
    "Junipero",
    "Kestrelo",
    "Lumeno",
    "Marlowe",
    "Nimbrel",
    "Oakhatch",
    "Pebblio",
    "Quillon",
    "Rivermint",
    "Sorrelly",
    "Tandemly",
    "Umbero",
    "Vellumo",
    "Wrenly",
    "Zephyra",
]
_SURFACES = ("page", "panel", "text", "muted", "line", "tint")
_LIGHT = (
    ("#f4f5f7", "#ffffff", "#1c2330", "#5d6879", "#d5dae2", "#eef1f5"),
    ("#faf6ef", "#fffefb", "#2e261c", "#71634f", "#e0d6c5", "#f4eddf"),
    ("#ffffff", "#ffffff", "#111111", "#626262", "#d4d4d4", "#f3f3f3"),
    ("#eaf1f8", "#ffffff", "#14283c", "#526a80", "#c8d7e6", "#edf3f9"),
    ("#eef4ef", "#fcfefc", "#1a2b20", "#55695b", "#cbdacf", "#e9f1eb"),
    ("#f5f2fa", "#ffffff", "#261e38", "#695f7e", "#d9d2e7", "#f1edf8"),
)
_DARK = (
    ("#0f141b", "#1a212c", "#e6ebf2", "#9aa7b8", "#384456", "#252e3c"),
    ("#161616", "#222222", "#ededed", "#a5a5a5", "#434343", "#2e2e2e"),
    ("#0c1c20", "#14292f", "#e0eff1", "#90b0b6", "#2f4e56", "#1d373e"),
    ("#1a1522", "#262031", "#ede8f5", "#aba0bf", "#483e5b", "#322a40"),
)
_DEEP_ACCENTS = ("#1f5fd6", "#0b7a62", "#7440c9", "#b8431a", "#b52562", "#0d6f91", "#3b4656", "#3f7215")
_PALE_ACCENTS = ("#74aaff", "#52d1ae", "#bb9cff", "#ffab6b", "#ff90b8", "#e5c757")
_FONTS = (
    *['"Liberation Sans", Arial, sans-serif'] * 4,
    *['"Liberation Serif", "Times New Roman", serif'] * 2,
    '"Liberation Mono", "Courier New", monospace',
)
_SECTIONS = ("Overview", "Activity", "Insights", "Updates", "Guides", "Community", "Support", "Roadmap")
_BANNERS = (
    "Scheduled maintenance on Sunday, 02:00 to 03:00 UTC.",
    "The mobile app has a new home screen.",
    "Your trial has 12 days left.",
    "We have updated our privacy notice.",
)
_TIPS = (
    ("Need a hand?", "Most questions are answered in our guides."),
    ("Join the next webinar", "A half-hour tour for new teams, every Thursday."),
    ("Take it with you", "Everything here also works on your phone."),
)


@dataclass(frozen=True)
class Look:
    """Attributes:
    variables: CSS custom properties.
    classes: Of the page's body; `page.css` gives them their meaning.
    sections: Links that lead away from the task.
    """

    brand: str
    user: str
    variables: dict[str, str]
    classes: tuple[str, ...]
    has_header: bool
    has_sidebar: bool
    has_search: bool
    sections: tuple[str, ...]
    home_at: int
    banner: str | None
    tip: tuple[str, str] | None

    @property
    def url(self) -> str:
        return f"https://{self.brand.lower()}.test/"


def draw_look(rng: random.Random) -> Look:
    is_dark = rng.random() < 0.35
    font = rng.choice(_FONTS)
    size = 13 if "Mono" in font else rng.randint(15, 16) if "Serif" in font else rng.randint(13, 15)
    variables = dict(zip(_SURFACES, rng.choice(_DARK if is_dark else _LIGHT), strict=True)) | {
        "accent": rng.choice(_PALE_ACCENTS if is_dark else _DEEP_ACCENTS),
        "on-accent": "#10141a" if is_dark else "#ffffff",
        "scheme": "dark" if is_dark else "light",
        "font": font,
        "size": f"{size}px",
        "gap": f"{rng.randint(5, 8)}px",
        "radius": f"{rng.choice((0, 3, 6, 9, 14))}px",
        "width": f"{rng.randrange(540, 741, 20)}px",
        "drop": f"{rng.randint(0, 5)}",
    }
    has_header, has_sidebar = rng.choice(((True, False), (False, True), (True, True)))
    classes = (
        rng.choice(("at-start", "at-middle", "at-end")),
        rng.choice(("bar-plain", "bar-accent", "bar-ink")),
        rng.choice(("side-left", "side-left", "side-right")),
        rng.choice(("labels-above", "labels-beside")),
        rng.choice(("actions-start", "actions-end")),
        rng.choice(("controls-first", "controls-last")),
        rng.choice(("buttons-outlined", "buttons-tinted")),
    )
    sections = tuple(rng.sample(_SECTIONS, rng.randint(2, 3) + has_sidebar))
    return Look(
        brand=rng.choice(_BRANDS),
        user="".join(rng.sample("ABCDEHJKLMNRST", 2)),
        variables=variables,
        classes=classes,
        has_header=has_header,
        has_sidebar=has_sidebar,
        has_search=has_header and has_sidebar and rng.random() < 0.7,
        sections=sections,
        home_at=rng.randint(0, len(sections)),
        banner=rng.choice(_BANNERS) if rng.random() < 0.3 else None,
        tip=rng.choice(_TIPS) if rng.random() < 0.4 else None,
    )
