"""Reads a date or a time as people type it. Without an offset it is in UTC, as the records are."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta, timezone
from typing import NamedTuple

from dateutil import parser
from dateutil.relativedelta import relativedelta

_EXAMPLES = "2026-12-01, '1 Dec 2026 09:30', '2026-12-01 09:30 +01:00', tuesday, yesterday or '3 hours ago'"
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_AGO = re.compile(
    r"(?:last |past |-)?(\d{1,6}|an? )? ?"
    r"(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)( ago)?"
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NAMED_DAY = re.compile(r"(last )?([a-z]{3,9})(?:,? (?:at )?(\d{1,2}(?::\d\d| ?[ap]m).*))?")
_DAY_AND_MONTH_IN_DIGITS = re.compile(r"(?<![\d:./-])\d{1,2}[/.-] ?\d{1,2}(?!\d*:)")
_INSTANT = timedelta(milliseconds=1)


class Span(NamedTuple):
    """All that a text can mean, as a date means its whole day. `end` is just past it."""

    start: datetime
    end: datetime


def read_span(typed: str, now: datetime) -> Span:
    """Raises `ValueError` with a sentence for the user."""
    text = " ".join(typed.lower().split())
    if text == "now":
        return Span(now, now + _INSTANT)
    try:
        if ago := _AGO.fullmatch(text):
            count = int(ago[1]) if (ago[1] or "").isdigit() else 1
            moment = now - timedelta(**{_UNITS[ago[2][0]]: count})
            return Span(moment, moment + _INSTANT)
        text = _with_named_day_as_date(text, now)
        readings = {
            _calendar_span(text, now, day_first)
            for day_first in ({False, True} if _DAY_AND_MONTH_IN_DIGITS.search(text) else {False})
        }
    except (ValueError, OverflowError):
        raise ValueError(f"is not a date that can be read. Write it like {_EXAMPLES}.") from None
    if len(readings) > 1:
        one, other = (f"{span.start:%Y-%m-%d}" for span in sorted(readings))
        raise ValueError(f"can mean two days. Write {one} or {other}.")
    return readings.pop()


def _with_named_day_as_date(text: str, now: datetime) -> str:
    """A weekday is the latest one, which may be today unless it is called the last."""
    if not (named := _NAMED_DAY.fullmatch(text)):
        return text
    days_back = {"today": 0, "yesterday": 1}.get(named[2])
    for number, weekday in enumerate(_WEEKDAYS):
        if weekday.startswith(named[2]):
            days_back = (now.weekday() - number) % 7 or (7 if named[1] else 0)
    return text if days_back is None else f"{now - timedelta(days=days_back):%Y-%m-%d} {named[3] or ''}"


def _calendar_span(text: str, now: datetime, day_first: bool) -> Span:
    # dateutil reads UTC+2 as POSIX does, which is two hours behind.
    text = re.sub(r"(UTC|GMT) ?(?=[+-])", "", text.upper())
    # Two readings differ in just those parts that the text leaves out.
    early, late = (
        parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone)
        for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 12, 31, 23, 59, 59, tzinfo=UTC))
    )
    parts = ("year", "month", "day", "hour", "minute", "second")
    given = [part for part in parts if getattr(early, part) == getattr(late, part)]
    if not given or (given[0] == "day"):
        raise ValueError(text)
    start = early.replace(tzinfo=early.tzinfo or UTC)
    if given[0] == "month":
        start = start.replace(year=now.year)
        start -= relativedelta(years=int(start > now + timedelta(days=31)))
    elif given[0] != "year":
        start = start.replace(year=now.year, month=now.month, day=now.day)
    length = {"year": relativedelta(years=1), "month": relativedelta(months=1), "day": relativedelta(days=1)}
    return Span(start.astimezone(UTC), (start + length.get(given[-1], _INSTANT)).astimezone(UTC))


def _zone(name: str | None, offset: int | None) -> timezone:
    """An abbreviation such as CST names several zones, so only an offset will do."""
    if name and offset is None:
        raise ValueError(name)
    return timezone(timedelta(seconds=offset or 0))
