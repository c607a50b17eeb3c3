"""A bar chart of the times beside the peers', as SVG."""

from collections.abc import Sequence

_LEFT, _WIDTH, _BAR = 150, 480, 20


def chart(rows: Sequence[Sequence[str]]) -> str:
    groups: dict[str, dict[str, float]] = {}
    for work, ours, _, peer, theirs, ratio, *_ in rows:
        if ratio.endswith("faster"):
            groups.setdefault(work, {"sitemap-pipeline": float(ours[:-2])})[peer] = float(theirs[:-2])
    scale, parts, y = _WIDTH / max(max(times.values()) for times in groups.values()), [], 0
    for work, times in groups.items():
        y += 30
        parts.append(f'<text x="10" y="{y - 6}" font-weight="bold">{work}</text>')
        for name, seconds in times.items():
            colour, width = "#4f43dd" if name == "sitemap-pipeline" else "#b4b8c4", round(seconds * scale)
            parts.append(f'<text x="{_LEFT - 8}" y="{y + 14}" text-anchor="end">{name}</text>')
            parts.append(f'<rect x="{_LEFT}" y="{y}" width="{width}" height="{_BAR - 3}" fill="{colour}"/>')
            parts.append(f'<text x="{_LEFT + width + 6}" y="{y + 14}">{seconds} s</text>')
            y += _BAR
    size = f'width="{_LEFT + _WIDTH + 70}" height="{y + 10}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([start, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
