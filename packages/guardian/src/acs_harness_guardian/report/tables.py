"""The report as rows of text, for both the terminal and the page."""

from __future__ import annotations

from collections import Counter
from decimal import Decimal
from typing import NamedTuple

from acs_harness_guardian.display import counted, printable
from acs_harness_guardian.report.calls import BLOCKED, EFFECTS
from acs_harness_guardian.report.summary import FOUND, GROUPINGS, RAN, Summary, Tally, Totals
from acs_harness_guardian.rules.ruling import UNEVALUATED

_CALL_COLUMNS = ["Calls", "Hidden", "Blocked", "Would block", "Tokens in", "Tokens out", "Cost"]


class Table(NamedTuple):
    """The first column holds names, and the rest numbers."""

    columns: list[str]
    rows: list[list[str]]


def period(summary: Summary) -> str:
    lines = counted(summary.reader.lines, "line")
    if summary.first is None or summary.last is None:
        return lines
    return f"{lines}, {summary.first:%Y-%m-%d %H:%M} to {summary.last:%Y-%m-%d %H:%M} UTC"


def headline(summary: Summary) -> list[tuple[str, str]]:
    """Figures, each with what it counts."""
    total = summary.total
    return [
        (f"{total.calls:,}", "model call" + "s" * (total.calls != 1)),
        (f"{total.hidden:,}", "hidden"),
        (f"{total.blocked:,}", "blocked"),
        (f"{total.changed:,}", "changed"),
        (f"{total.would_block:,}", "would be blocked"),
        (_cost(total), "cost"),
    ]


def tables(summary: Summary, top: int) -> list[Table]:
    found = [_by(summary, grouping, top) for grouping in GROUPINGS]
    found += [_data(summary, top), _tools(summary, top)]
    found += [_effects("Rule", summary.rules, top), _effects("Other step", summary.steps, top)]
    failures = [
        [printable(name), *_counts(row.total(), row["fail_open_bypass"] + row["unguarded_session_bypass"])]
        for name, row in summary.failures.ranked()[:top]
    ]
    found.append(Table(["Failure", "Steps", "Went on unjudged"], failures))
    return [table for table in found if table.rows]


def notes(summary: Summary) -> list[str]:
    """What the figures leave out."""
    total, reader, found = summary.total, summary.reader, []
    if total.without_usage:
        found.append(f"Tokens and cost leave out {counted(total.without_usage, 'call')} with no usage.")
    if no_price := total.unpriced - total.without_usage:
        found.append(
            f"Cost leaves out {counted(no_price, 'call')} to a model with no known price. "
            "Give prices under `models` in a policy, and pass it with --policy."
        )
    if any(row[UNEVALUATED] for row in summary.rules.rows.values()):
        found.append(
            "Unevaluated: a watched rule could not be evaluated, as when it needs text and the harness has "
            "no send_content. Enforced, it would deny those steps."
        )
    if summary.unrecorded:
        found.append(
            f"The model calls of {counted(summary.unrecorded, 'session')} are missing: the handshake "
            "failed, or the Guardian does not evaluate them. Run `acs-harness doctor`."
        )
    if skipped := reader.note():
        found.append(skipped)
    return found


def _by(summary: Summary, grouping: str, top: int) -> Table:
    ranked = summary.ranked(grouping)
    if len(ranked) > top + 1:
        rest = Totals()
        for _, totals in ranked[top:]:
            rest.add(totals.amounts())
        ranked[top:] = [(f"({len(ranked) - top:,} more)", rest)]
    rows = [
        [
            printable(name),
            *_counts(row.calls, row.hidden, row.blocked, row.would_block),
            _tokens(row.input_tokens, row),
            _tokens(row.output_tokens, row),
            _cost(row),
        ]
        for name, row in ranked
    ]
    return Table([grouping.capitalize(), *_CALL_COLUMNS], rows)


def _data(summary: Summary, top: int) -> Table:
    ranked = [(f"{agent}: {kind} to {place}", row) for (agent, kind, place), row in summary.found.ranked()]
    return _tallied("Agent: data found", ranked, FOUND, top)


def _tools(summary: Summary, top: int) -> Table:
    ranked = [(f"{agent}: {tool}", row) for (agent, tool), row in summary.tools.ranked()]
    return _tallied("Agent: tool", ranked, (RAN, BLOCKED), top)


def _effects(title: str, tally: Tally[str], top: int) -> Table:
    ranked = tally.ranked()
    shown = tuple(name for name in EFFECTS if name != UNEVALUATED or any(row[name] for _, row in ranked))
    return _tallied(title, ranked, shown, top)


def _tallied(title: str, ranked: list[tuple[str, Counter[str]]], columns: tuple[str, ...], top: int) -> Table:
    if len(ranked) > top + 1:
        rest = sum((row for _, row in ranked[top:]), Counter[str]())
        ranked[top:] = [(f"({len(ranked) - top:,} more)", rest)]
    rows = [[printable(name), *_counts(*(row[column] for column in columns))] for name, row in ranked]
    return Table([title, *(column.replace("_", " ").capitalize() for column in columns)], rows)


def _counts(*numbers: int) -> list[str]:
    return [f"{number:,}" for number in numbers]


def _tokens(number: int, totals: Totals) -> str:
    if totals.without_usage and not number:
        return "unknown"
    for unit, size in (("B", 10**9), ("M", 10**6)):
        if number >= size:
            return f"{number / size:,.1f}{unit}" + "+" * bool(totals.without_usage)
    return f"{number:,}" + "+" * bool(totals.without_usage)


def _cost(totals: Totals) -> str:
    cost = totals.known_cost
    if cost is None:
        return "unknown"
    if 0 < cost < Decimal("0.0001"):
        text = "<$0.0001"
    else:
        text = f"${cost:,.4f}" if 0 < cost < 1 else f"${cost:,.2f}"
    return text + "+" * bool(totals.unpriced)
