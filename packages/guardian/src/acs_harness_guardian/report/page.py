"""The report as one HTML page, which runs no script and loads nothing."""

from __future__ import annotations

from html import escape
from importlib.resources import files

from acs_harness_guardian.report.picture import OUTCOMES, draw_flows
from acs_harness_guardian.report.summary import Summary
from acs_harness_guardian.report.tables import Table, headline, notes, period, tables

_NOTHING_BUT_STYLE = "default-src 'none'; style-src 'unsafe-inline'"
_KEY = (
    'A hidden call is one that a summarizer, a helper or a tool made. "Would" counts what watch mode and '
    "watched rules let through. A figure with + leaves out calls for which it is unknown."
)
_CLASSES = {"Blocked": "bad", "Would block": "warn", "Went on unjudged": "bad"}


def render_page(summary: Summary, top: int) -> str:
    figures = "".join(f"<li><b>{escape(figure)}</b> {what}</li>" for figure, what in headline(summary))
    parts = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_NOTHING_BUT_STYLE}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        "<title>Model calls: acs-harness report</title>",
        f"<style>{files(__package__).joinpath('page.css').read_text('utf-8')}</style></head><body><main>",
        f'<h1>Model calls</h1><p class="quiet">{period(summary)}</p><ul class="figures">{figures}</ul>',
        *(f'<p class="note">{escape(note)}</p>' for note in notes(summary)),
        _picture(summary),
        *(_table(table) for table in tables(summary, top)),
        f'<p class="quiet">{_KEY}</p>',
        "</main></body></html>\n",
    ]
    return "\n".join(parts)


def _picture(summary: Summary) -> str:
    flows = summary.flows()
    if not flows:
        return "<section><p>The file holds no model calls.</p></section>"
    present = {path.outcome for path in flows}
    legend = "".join(
        f'<li><i class="{outcome}"></i>{words}</li>'
        for outcome, words in OUTCOMES.items()
        if outcome in present
    )
    return f'<section><h2>Where data flowed</h2><ul class="legend">{legend}</ul>{draw_flows(flows)}</section>'


def _table(table: Table) -> str:
    head = "".join(f'<th scope="col">{title}</th>' for title in table.columns)
    rows = []
    for name, *numbers in table.rows:
        cells = "".join(
            f'<td class="{"quiet" if number == "0" else _CLASSES.get(title, "")}">{escape(number)}</td>'
            for title, number in zip(table.columns[1:], numbers, strict=True)
        )
        rows.append(f'<tr><th scope="row"><bdi>{escape(name)}</bdi></th>{cells}</tr>')
    return f"<section><table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table></section>"
