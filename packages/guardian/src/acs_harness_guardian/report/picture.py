"""Draws where data flowed, from agent through purpose to destination, as an SVG Sankey diagram."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape

from acs_harness_guardian.display import counted, printable
from acs_harness_guardian.report.summary import OTHERS, Path

OUTCOMES = {
    "sent": "sent",
    "rerouted": "rerouted",
    "would_block": "sent, but would be blocked",
    "not_sent": "never left",
}
_NEVER_LEFT = "(never left)"
_TITLES = ("Agent", "Purpose", "Destination")
_COLUMN_X = (200, 450, 700)
_LONGEST_LABELS = (20, 20, 34)
_WIDTH, _TOP, _BANDS_HEIGHT, _BAR, _GAP, _LABEL_HEIGHT, _THINNEST = 1020, 34, 240, 10, 12, 32, 1.5
_MOST_NODES = 8

# The column that a band leaves, the names at its two ends, and its outcome.
_Band = tuple[int, str, str, str]


@dataclass
class _Node:
    calls: int = 0
    top: float = 0
    arriving: float = 0
    leaving: float = 0

    @property
    def height(self) -> float:
        return max(self.arriving, self.leaving)


def draw_flows(flows: Mapping[Path, int]) -> str:
    columns, bands = _graph(flows)
    scale = _BANDS_HEIGHT / sum(flows.values())
    widths = {band: max(calls * scale, _THINNEST) for band, calls in bands.items()}
    for (column, source, target, _), width in widths.items():
        columns[column][source].leaving += width
        columns[column + 1][target].arriving += width
    height = _stack(columns)
    shapes = _band_shapes(columns, bands, widths)
    for column, nodes in enumerate(columns):
        shapes += [_title(column), *(_node_shape(column, name, node) for name, node in nodes.items())]
    return (
        f'<svg viewBox="0 0 {_WIDTH} {height:.0f}" role="img" '
        f'aria-label="Model calls from agent through purpose to destination">{"".join(shapes)}</svg>'
    )


def _graph(flows: Mapping[Path, int]) -> tuple[list[dict[str, _Node]], Counter[_Band]]:
    """Each column keeps its busiest names, and one node stands for the rest."""
    ways = [
        ((path.agent, path.purpose, _NEVER_LEFT if path.outcome == "not_sent" else path.destination), path)
        for path in flows
    ]
    columns = []
    for column in range(len(_TITLES)):
        totals = Counter[str]()
        for names, path in ways:
            totals[names[column]] += flows[path]
        kept = [name for name, _ in totals.most_common(_MOST_NODES) if name not in (OTHERS, _NEVER_LEFT)]
        kept += [OTHERS] * bool(totals.keys() - {*kept, _NEVER_LEFT}) + [_NEVER_LEFT] * (
            _NEVER_LEFT in totals
        )
        columns.append({name: _Node() for name in kept})
    bands = Counter[_Band]()
    for names, path in ways:
        shown = [name if name in nodes else OTHERS for name, nodes in zip(names, columns, strict=True)]
        for name, nodes in zip(shown, columns, strict=True):
            nodes[name].calls += flows[path]
        for column in (0, 1):
            bands[column, shown[column], shown[column + 1], path.outcome] += flows[path]
    return columns, bands


def _stack(columns: list[dict[str, _Node]]) -> float:
    """Places the nodes, with room for each label, and returns the picture's height."""
    heights = [sum(max(node.height, _LABEL_HEIGHT) + _GAP for node in nodes.values()) for nodes in columns]
    for nodes, height in zip(columns, heights, strict=True):
        y = _TOP + (max(heights) - height) / 2
        for node in nodes.values():
            room = max(node.height, _LABEL_HEIGHT)
            node.top = y + (room - node.height) / 2
            y += room + _GAP
    return _TOP + max(heights)


def _band_shapes(
    columns: list[dict[str, _Node]], bands: Counter[_Band], widths: Mapping[_Band, float]
) -> list[str]:
    def position(band: _Band) -> tuple[float, float, int]:
        column, source, target, outcome = band
        return columns[column][source].top, columns[column + 1][target].top, list(OUTCOMES).index(outcome)

    left: dict[tuple[int, str], float] = {}
    right: dict[tuple[int, str], float] = {}
    shapes = []
    for band in sorted(bands, key=position):
        column, source, target, outcome = band
        width = widths[band]
        y1 = left.get((column, source), columns[column][source].top)
        y2 = right.get((column, target), columns[column + 1][target].top)
        left[column, source], right[column, target] = y1 + width, y2 + width
        x1, x2 = _COLUMN_X[column] + _BAR, _COLUMN_X[column + 1]
        middle = (x1 + x2) / 2
        outline = (
            f"M{x1},{y1:.1f}C{middle},{y1:.1f} {middle},{y2:.1f} {x2},{y2:.1f}v{width:.1f}"
            f"C{middle},{y2 + width:.1f} {middle},{y1 + width:.1f} {x1},{y1 + width:.1f}Z"
        )
        tip = f"{source} to {target}: {counted(bands[band], 'call')}, {OUTCOMES[outcome]}"
        shapes.append(f'<path class="{outcome}" d="{outline}"><title>{escape(printable(tip))}</title></path>')
    return shapes


def _anchor(column: int) -> str:
    if column == 0:
        return f'x="{_COLUMN_X[0] - 8}" text-anchor="end"'
    return f'x="{_COLUMN_X[column] + _BAR + 8}"'


def _title(column: int) -> str:
    return f'<text class="column" {_anchor(column)} y="16">{_TITLES[column]}</text>'


def _node_shape(column: int, name: str, node: _Node) -> str:
    name, longest, middle = printable(name), _LONGEST_LABELS[column], node.top + node.height / 2
    label = name if len(name) <= longest else name[: longest - 1] + "…"
    return (
        f"<g><title>{escape(name)}</title>"
        f'<rect x="{_COLUMN_X[column]}" y="{node.top:.1f}" width="{_BAR}" height="{node.height:.1f}"/>'
        f'<text {_anchor(column)} y="{middle - 2:.1f}">{escape(label)}</text>'
        f'<text class="count" {_anchor(column)} y="{middle + 13:.1f}">{counted(node.calls, "call")}</text>'
        "</g>"
    )
