"""Phone numbers, checked against the number plans in libphonenumber.

The less a number's form says, the more is asked of it: bare digits count only after a label.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import phonenumbers

from acs_harness.text.detectors.context import AFTER_LABEL, JOINED_AFTER, JOINED_BEFORE, stands_alone
from acs_harness.text.matchers import Candidate, Range

# Where a number with a leading 0 and no country code may be from.
_REGIONS = ("GB", "FR", "DE", "NL", "BE", "CH", "SE", "IT", "AU", "IN", "JP", "IL", "ZA", "TR", "KR")
_EXTENSION = r"(?: ?(?:x|ext\.? ?)\d{1,6})?"
_GROUPS = r"(?:\(\d{1,5}\)|\d)(?:[ .-]?(?:\(\d{1,5}\)|\d)){5,}"
_NUMBER = re.compile(rf"(\+?{_GROUPS}){_EXTENSION}")
# A country code may be in brackets, and in central Europe a slash follows the area code.
_WITH_COUNTRY = rf"(?:\(\+\d{{1,3}}\)[ -]?|\+\d\d\d? (?:\(0\) ?)?\d{{1,5}} ?/ ?|\+){_GROUPS}"
_INTERNATIONAL = re.compile(rf"({_WITH_COUNTRY}){_EXTENSION}")
_NORTH_AMERICAN = re.compile(
    rf"(?:(?:\+?1|001)[ .-]?)?"
    rf"(?:\([2-9]\d\d\)[ -]?\d{{3}}[ .-]?|[2-9]\d\d([ .-])\d{{3}}(?:\1|-))\d{{4}}{_EXTENSION}"
)
_DATE = re.compile(r"\d\d?([./-])\d\d?\1(?:19|20)?\d\d(?![\d.-])|(?:19|20)\d\d([./-])\d\d?\2\d\d?\b")
_FRACTION = re.compile(r"\+?\d+\.\d+")
_TIMESTAMP = re.compile(r"1[5-9]\d{8}(?:\d{3})?")
# A fraction, a Social Security number, a ZIP+4 code, and a long number in groups of four.
_OTHER_NUMBERS = re.compile(r"\d+\.\d+|\d{3}(\D)\d\d\1\d{4}|\d{5}-\d{4}|\d{4}(?:\D\d{4}){2,}(?:\D\d+)?")
_GROUP_END = re.compile(r"\d(?= )")
_FEWEST_DIGITS, _MOST_DIGITS = 7, 15
# Room for the most digits, each with a separator.
_LONGEST = 36


def _parsed(number: str, region: str | None = None) -> phonenumbers.PhoneNumber | None:
    try:
        return phonenumbers.parse(number, region)
    except phonenumbers.NumberParseException:
        return None


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))


def _endings(text: str, match: re.Match[str]) -> Iterator[tuple[str, int]]:
    """The number and where it ends, then the same without each last group, which may be another number."""
    start, end = match.span(1)
    if end - start <= _LONGEST and stands_alone(text, *match.span()):
        yield match[1], match.end()
    for group in reversed(list(_GROUP_END.finditer(text, start, min(end, start + _LONGEST)))):
        if stands_alone(text, start, group.end()):
            yield text[start : group.end()], group.end()


def _international(text: str) -> Iterator[Range]:
    match = _INTERNATIONAL.search(text)
    if match is None:
        return
    possible = None
    for written, end in _endings(text, match):
        number = (
            None if _FRACTION.fullmatch(written) and len(written.partition(".")[2]) < 9 else _parsed(written)
        )
        if number and phonenumbers.is_valid_number(number):
            yield match.start(), end
            return
        # A plan gains new ranges faster than the library. So a number in groups needs only a plan's length.
        is_grouped = not written[1:].isdigit() or len(written) > 11
        if number and is_grouped and possible is None and _has_full_length(number):
            possible = end
    if possible:
        yield match.start(), possible


def _has_full_length(number: phonenumbers.PhoneNumber) -> bool:
    reason = phonenumbers.is_possible_number_with_reason(number)
    return reason == phonenumbers.ValidationResult.IS_POSSIBLE and len(str(number.national_number)) >= 7


def _north_american(text: str) -> Iterator[Range]:
    for match in _NORTH_AMERICAN.finditer(text):
        # Three numbers with spaces between them may be a row of a table, so the plan must know them.
        needs_plan = match[1] == " "
        if stands_alone(text, *match.span()) and (not needs_plan or _is_valid(match[0], "US")):
            yield match.span()


def _is_valid(written: str, region: str) -> bool:
    number = _parsed(written, region)
    return number is not None and phonenumbers.is_valid_number(number)


def _national(text: str) -> Iterator[Range]:
    match = _NUMBER.search(text)
    if match is None or not match[0].lstrip("(").startswith("0") or _DATE.match(match[0]):
        return
    if _OTHER_NUMBERS.fullmatch(match[1]):
        return
    for written, end in _endings(text, match):
        digits = _digits(written)
        if written.isdigit():
            continue
        if digits.startswith("00"):
            is_valid = _is_valid("+" + digits[2:], "US")
        else:
            is_valid = 9 <= len(digits) <= 12 and any(_is_valid(digits, region) for region in _REGIONS)
        if is_valid:
            yield match.start(), end
            return


def _labelled(text: str) -> Iterator[Range]:
    match = _NUMBER.search(text)
    if match is None or _DATE.match(match[0]) or _TIMESTAMP.fullmatch(match[0]) or _IS_DEVICE.match(text):
        return
    for written, end in _endings(text, match):
        if _FEWEST_DIGITS <= len(_digits(written)) <= _MOST_DIGITS:
            yield match.start(), end
            return


def _bare_north_american(text: str) -> Iterator[Range]:
    digits = _digits(text)
    if _is_valid(digits, "US"):
        yield len(text) - len(digits), len(text)


# These end in "phone", and the numbers after them are models, rates and prices.
_DEVICE = r"(?:\bi|micro|head|ear|smart)phone"
_IS_DEVICE = re.compile(rf"{_DEVICE} \d", re.IGNORECASE)
_NOUN = rf"{_DEVICE}|phone|\b(?:tel|mobile|cell|fax|whatsapp|telefon|msisdn)"
_VERB = r"\b(?:call|text|ring|reach|contact) (?:me|us|him|her|them)(?: at| on)?|\bdial"
_LABEL = rf"(?i:(?:{_NOUN})(?:[ _]?(?:number|no))?|{_VERB})"
_END = _EXTENSION + JOINED_AFTER

PHONE = (
    Candidate(rf"\w?{_WITH_COUNTRY}{_EXTENSION}\w?", _international),
    Candidate(
        rf"{JOINED_BEFORE}(?:\+?1[ .-]?)?"
        rf"(?:\(\d{{3}}\)[ -]?\d{{3}}[ .-]?|\d{{3}}[ .-]\d{{3}}[ .-])\d{{4}}{_END}",
        _north_american,
    ),
    Candidate(
        rf"(?:\d+[ :]|{JOINED_BEFORE})(?:\(0\d{{1,4}}\)[ .-]?|0\d{{1,4}}[ .-])\d(?:[ .-]?\d){{4,}}{_END}",
        _national,
    ),
    Candidate(rf"{_LABEL}{AFTER_LABEL}\n?\+?{_GROUPS}{_END}", _labelled, reads_keys=True),
    Candidate(r"(?i)\b(?:call|my number is) 1?\d{10}\b", _bare_north_american),
)
