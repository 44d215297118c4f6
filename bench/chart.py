"""Ratios as horizontal bars, in colours that read on light and dark pages alike."""

from collections.abc import Sequence
from xml.sax.saxutils import escape

from measure import Figure

WIDTH, LEFT, LENGTH, TOP, ROW, BAR = 780, 330, 390, 62, 28, 18
INK, AHEAD, BEHIND = "#737d89", "#3987e5", "#8c959f"


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(words)}</text>'


def draw(title: str, figures: Sequence[Figure]) -> str:
    """The figures share one peer, whose level is the dashed line."""
    unit = LENGTH / max(1, *(figure.ratio for figure in figures))
    bottom = TOP + ROW * len(figures)
    parts = [text(WIDTH / 2, 22, title, 'text-anchor="middle" font-size="15" font-weight="600"'),
             text(LEFT + unit, TOP - 14, f"{figures[0].peer} = 1x", 'text-anchor="middle"')]
    for number, figure in enumerate(figures):
        y, length = TOP + ROW * number, unit * figure.ratio
        parts += [text(LEFT - 12, y + BAR - 4, figure.name, 'text-anchor="end"'),
                  f'<rect x="{LEFT}" y="{y}" width="{length:.1f}" height="{BAR}" rx="3" '
                  f'fill="{AHEAD if figure.ratio >= 1 else BEHIND}"/>',
                  text(LEFT + max(length, unit) + 8, y + BAR - 4, f"{figure.ratio:.2f}x",
                       'font-weight="600"')]
    parts.append(f'<path d="M{LEFT + unit:.1f} {TOP - 8}V{bottom}" stroke="{INK}" '
                 'stroke-width="1.5" stroke-dasharray="4 3"/>')
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 8}" '
        f'viewBox="0 0 {WIDTH} {bottom + 8}" role="img" font-family="system-ui, sans-serif" '
        f'font-size="13" fill="{INK}">', f"<title>{escape(title)}</title>", *parts, "</svg>\n"])
