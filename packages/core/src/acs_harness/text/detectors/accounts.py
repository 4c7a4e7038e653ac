"""Payment cards (ISO/IEC 7812), IBANs (ISO 13616) and US Social Security numbers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from acs_harness.text.detectors.context import AFTER_LABEL, JOINED_AFTER, JOINED_BEFORE, stands_alone
from acs_harness.text.matchers import Candidate, Range

# Each network's prefixes, and the lengths that it issues.
_ISSUERS = [
    (re.compile(prefixes), lengths)
    for prefixes, lengths in {
        "Visa": ("4", (13, 16, 19)),
        "Mastercard": (r"5[1-5]|222[1-9]|22[3-9]|2[3-6]|27[01]|2720", (16,)),
        "American Express": ("3[47]", (15,)),
        "Diners Club": ("30[0-5]|3095|3[689]", (14, 16)),
        "Discover, UnionPay, RuPay and others": ("6[0245]|63[6-9]|8[12]|50|9792", (16,)),
        "Long UnionPay and Discover": ("62|6011|65", (17, 18, 19)),
        "JCB": ("35", (16, 19)),
        "Old JCB": ("2131|1800", (15,)),
        "Mir": ("220[0-4]", (16, 19)),
        "Maestro": ("5018|5020|5038|5893|6304|6390|6759|676[1-3]|0604", range(12, 20)),
        "Other Maestro": ("5[6-8]", (12, 16, 18, 19)),
    }.values()
]
# How many digits each group has, where a card's number is written in groups.
_GROUPINGS = {(4, 4, 4, 4, 3), (4, 6, 5), (4, 6, 4), (4, 4, 4), (6, 13), (8, 8), (4, 4, 5)} | {
    (4, 4, 4, last) for last in range(1, 8)
}
_DIGITS = re.compile("[0-9]+")
_IBAN_OPENING = re.compile(r"[A-Z]{2}\d\d (?:[A-Z]{4} )?\d{4} ")


def _cards(text: str) -> Iterator[Range]:
    """A run of groups may hold a card and then its expiry date, or several cards."""
    if _IBAN_OPENING.match(text):
        return
    groups = [group.span() for group in _DIGITS.finditer(text)]
    first = 0
    while first < len(groups):
        for size in (5, 4, 3, 2, 1):
            chosen = groups[first : first + size]
            if len(chosen) == size and _is_card(text, chosen):
                yield chosen[0][0], chosen[-1][1]
                first += size - 1
                break
        first += 1


def _labelled_cards(text: str) -> Iterator[Range]:
    label = next(_DIGITS.finditer(text)).start()
    return ((label + start, label + end) for start, end in _cards(text[label:]))


def _is_card(text: str, groups: list[Range]) -> bool:
    if len(groups) > 1:
        separators = {text[left[1] : right[0]] for left, right in pairwise(groups)}
        if len(separators) > 1 or tuple(end - start for start, end in groups) not in _GROUPINGS:
            return False
    digits = "".join(text[start:end] for start, end in groups)
    return (
        any(len(digits) in lengths and prefix.match(digits) for prefix, lengths in _ISSUERS)
        and _passes_luhn(digits)
        and stands_alone(text, groups[0][0], groups[-1][1])
    )


def _passes_luhn(digits: str) -> bool:
    doubled = digits[-2::-2].translate(_DOUBLED)
    return sum(map(int, digits[::-2] + doubled)) % 10 == 0


_DOUBLED = str.maketrans("0123456789", "0246813579")

CARD = (
    Candidate(
        rf"(?:[A-Z]{{2}}\d\d (?:[A-Z]{{4}} )?|{JOINED_BEFORE})"
        rf"\d{{4}}(?:(?:[ .-]|  | - )?\d){{8,}}{JOINED_AFTER}",
        _cards,
    ),
    # After a label, a number that is joined to it is no id.
    Candidate(rf"(?i:card|\bcc|visa|amex)[_-]?\d{{4}}(?:[ -]?\d){{8,}}{JOINED_AFTER}", _labelled_cards),
)

# The countries that use each length, from the IBAN registry.
_IBAN_COUNTRIES = {
    15: "NO",
    16: "BE",
    18: "AX DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE GG IE IM JE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}


def _iban(text: str) -> Iterator[Range]:
    compact = "".join(filter(str.isalnum, text))
    number = "".join(str(int(character, 36)) for character in compact[4:] + compact[:4])
    if int(number) % 97 == 1:
        yield len(text) - len(text.lstrip("_")), len(text.rstrip("_"))


def _iban_pattern(length: int, countries: str) -> str:
    codes = countries.replace(" ", "|")
    # In lower case and before a space, a code is a word, as in "is 12".
    return rf"(?:(?:{codes}) |(?i:{codes}))\d\d(?:[ -]?[0-9A-Za-z]){{{length - 4}}}"


_ANY_IBAN = "|".join(_iban_pattern(*each) for each in _IBAN_COUNTRIES.items())
IBAN = (Candidate(rf"(?:\b|_)(?:{_ANY_IBAN})(?:\b|_)", _iban),)

# No number is issued with an area of 000, 666 or 900 and over, a group of 00 or a serial of 0000.
_SSN = re.compile(r"(?!000|666|9)\d{3}([-. ]?)(?!00)\d\d\1(?!0000)\d{4}")


def _ssn(text: str) -> Iterator[Range]:
    for match in _SSN.finditer(text):
        if match[1] and stands_alone(text, *match.span()) and not _in_longer_run(text, *match.span()):
            yield match.span()


def _in_longer_run(text: str, start: int, end: int) -> bool:
    return " " in text[start:end] and (text[:start].strip() != "" or text[end:].strip() != "")


def _labelled_ssn(text: str) -> Iterator[Range]:
    if (match := _SSN.search(text)) and match.end() == len(text):
        yield match.span()


US_SSN = (
    Candidate(rf"{JOINED_BEFORE}\d{{3}}(?:-\d\d-|\.\d\d\.)\d{{4}}{JOINED_AFTER}", _ssn),
    Candidate(rf"(?:\+?\d+\)? |{JOINED_BEFORE})\d{{3}} \d\d \d{{4}}(?: \d+|{JOINED_AFTER})", _ssn),
    # Nine bare digits could be anything, so they count only after a label.
    Candidate(
        rf"(?i)(?:ssn|social[ _]?security)(?:[ _]?(?:number|no))?{AFTER_LABEL}"
        rf"-?\d{{3}}[-. ]?\d\d[-. ]?\d{{4}}\b",
        _labelled_ssn,
        reads_keys=True,
    ),
)
