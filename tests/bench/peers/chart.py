"""Bars on a logarithmic scale of milliseconds, as SVG that reads on a light or a dark page."""

import math
from collections.abc import Mapping

WIDTH, LEFT, ROW = 720, 130, 24
DECADE = 88  # pixels
TICKS = ("1 ms", "10 ms", "100 ms", "1 s", "10 s", "100 s")

_STYLE = """<style>
text { font: 13px system-ui, sans-serif; fill: #768390 }
.title { font-weight: 600 } .name { text-anchor: end }
.tick { font-size: 11px; text-anchor: middle }
line { stroke: #768390; stroke-opacity: .25 } rect { fill: #909dab } rect.ours { fill: #2f81f7 }
</style>"""


def _length(ms: float) -> float:
    return max(math.log10(ms) * DECADE, 1)


def _spoken(ms: float) -> str:
    return f"{ms:.3g} ms" if ms < 1000 else f"{ms / 1000:.3g} s"


def draw(panels: Mapping[str, Mapping[str, float]], caption: str) -> str:
    parts, y = [], 0
    for title, times in panels.items():
        y += ROW
        parts.append(f'<text class="title" x="{LEFT}" y="{y}">{title}</text>')
        y += ROW // 3
        for x in range(LEFT, LEFT + DECADE * len(TICKS), DECADE):
            parts.append(f'<line x1="{x}" x2="{x}" y1="{y}" y2="{y + ROW * len(times)}"/>')
        for name, ms in sorted(times.items(), key=lambda item: item[1]):
            kind, width = "ours" if name == "minirm" else "peer", round(_length(ms))
            parts += [
                f'<text class="name" x="{LEFT - 8}" y="{y + 16}">{name}</text>',
                f'<rect class="{kind}" x="{LEFT}" y="{y + 4}" width="{width}" height="16"/>',
                f'<text x="{LEFT + width + 6}" y="{y + 16}">{_spoken(ms)}</text>',
            ]
            y += ROW
    y += 16
    for number, tick in enumerate(TICKS):
        parts.append(f'<text class="tick" x="{LEFT + DECADE * number}" y="{y}">{tick}</text>')
    y += 20
    parts.append(f'<text x="{LEFT}" y="{y}">{caption}. The scale is logarithmic.</text>')
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 10}">'
    return "\n".join([opening, _STYLE, *parts, "</svg>\n"])
