"""The curve of a `ppo.py` run, as SVG."""

from html import escape

LEFT, RIGHT, TOP, BOTTOM = 50, 420, 36, 216
COLOURS = ["#1a7f37", "#cf222e", "#8250df", "#9a6700", "#57606a"]


def plot(title: str, curve: list[dict], unseen: dict[str, float]) -> str:
    """Success in training as a line, and each policy's success on unseen tasks as a dashed level."""
    last = max((point["steps"] for point in curve), default=1)

    def x(steps: float) -> int:
        return round(LEFT + (RIGHT - LEFT) * steps / last)

    def y(success: float) -> int:
        return round(BOTTOM - (BOTTOM - TOP) * success)

    def text(left: int, top: int, words: str, anchor: str = "start", colour: str = "#333") -> str:
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'

    def level(success: float, style: str) -> str:
        return f'<path d="M{LEFT} {y(success)}H{RIGHT}" {style}/>'

    parts = ['<rect width="620" height="260" fill="#fff"/>', text(LEFT, 20, title)]
    for share in (0, 0.25, 0.5, 0.75, 1):
        parts += [level(share, 'stroke="#ddd"'), text(LEFT - 6, y(share) + 4, f"{share:.0%}", "end")]
        parts.append(text(x(share * last), BOTTOM + 16, f"{share * last:,.0f}", "middle"))
    parts.append(text(x(last / 2), BOTTOM + 34, "steps", "middle"))
    parts += [text(RIGHT + 20, TOP + 4, "Training episodes", colour="#0969da")]
    parts += [text(RIGHT + 20, TOP + 34, "Unseen tasks, dashed:")]
    for row, (name, success) in enumerate(unseen.items()):
        parts.append(level(success, f'stroke="{COLOURS[row]}" stroke-dasharray="4 4"'))
        parts.append(text(RIGHT + 20, TOP + 52 + 18 * row, f"{name} {success:.1%}", colour=COLOURS[row]))
    line = " ".join(f"{x(point['steps'])},{y(point['success'])}" for point in curve)
    parts.append(f'<polyline points="{line}" fill="none" stroke="#0969da" stroke-width="2"/>')
    frame = (
        'xmlns="http://www.w3.org/2000/svg" width="620" height="260" font-family="sans-serif" font-size="12"'
    )
    return "\n".join([f"<svg {frame}>", *parts, "</svg>\n"])
