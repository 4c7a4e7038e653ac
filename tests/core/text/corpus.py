"""The detectors' test set: model-labelled lines, values made in each format, and log records."""

import json
import random
import re
import string
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import phonenumbers

from acs_harness.text.detectors import BUILT_IN
from acs_harness.text.scanning import find_spans

_LINES = Path(__file__).parents[2] / "data/detectors/labelled.txt"
_MARK = re.compile("«([a-z_]+):(.*?)»", re.DOTALL)
_SENTENCES = [
    *(
        "Please use {} from now on.",
        "Is {} still right?",
        "{}",
        "Ada ({}) wrote at 09:30.",
        "value={}&page=2",
    ),
    *(
        "| Ada | {} | 2024-01-15 |",
        "**{}**, as agreed",
        "17,Ada,{},open",
        "Noted: '{}'",
        "It was {}, I think.",
    ),
]
_CARDS = [("4", 16), ("4", 13), ("51", 16), ("2221", 16), ("37", 15), ("36", 14), ("6011", 16), ("3528", 16)]
_ACCOUNTS = {"DE": "d" * 18, "GB": "AAAA" + "d" * 14, "FR": "d" * 23, "NL": "AAAA" + "d" * 10, "ES": "d" * 20}
_REGIONS = ["US", "CA", "GB", "FR", "DE", "NL", "ES", "IT", "SE", "PL", "IN", "AU", "JP", "BR", "MX", "CN"]


class Sample(NamedTuple):
    text: str
    # Each a kind, a start and an end.
    labels: set[tuple[str, int, int]]


def found_in(text):
    return {(span.kind, span.start, span.end) for span in find_spans(BUILT_IN.values(), text)}


def scores(samples, kind, find=found_in):
    """Precision and recall. A span counts only if it is exactly the labelled one."""
    right = found = labelled = 0
    for text, labels in samples:
        wanted, got = ({each for each in spans if each[0] == kind} for spans in (labels, find(text)))
        right, found, labelled = right + len(wanted & got), found + len(got), labelled + len(wanted)
    return right / found, right / labelled


def _unmarked(marked):
    text, labels = "", set()
    pieces = _MARK.split(marked)
    for before, kind, value in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
        text += before
        labels.add((kind, len(text), len(text) + len(value)))
        text += value
    return Sample(text + pieces[-1], labels)


def written():
    choices = random.Random(0)
    lines = [line for line in _LINES.read_text(encoding="utf-8").split("\n") if line and line[0] != "#"]
    filled = (re.sub(r"⟦(\d+)⟧", lambda count: _token(choices, int(count[1])), line) for line in lines)
    return [_unmarked(line.replace("⏎", "\n")) for line in filled]


def made(count):
    """`count` sentences for each kind but `secret`, and as many log records."""
    choices = random.Random(1)
    makers = {"email": _email, "phone": _phone, "card": _card, "iban": _iban, "us_ssn": _ssn, "ip": _ip}
    return [
        _unmarked(choices.choice(_SENTENCES).format(f"«{kind}:{make(choices)}»"))
        for kind, make in makers.items()
        for _ in range(count)
    ] + [Sample(record, set()) for record in log_records(count)]


def log_records(count):
    """Records with no personal data, half of them JSON."""
    choices = random.Random(2)
    records = []
    for index in range(count):
        seconds = choices.uniform(1.4e9, 1.9e9)
        fields = {
            "time": datetime.fromtimestamp(seconds, UTC).isoformat(sep=choices.choice("T ")),
            "ts": int(seconds * choices.choice([1, 10**3, 10**6, 10**9])),
            "request": str(uuid.UUID(int=choices.getrandbits(128), version=4)),
            "commit": f"{choices.getrandbits(160):040x}"[: choices.choice([7, 12, 40])],
            "span": f"{choices.getrandbits(64):016x}",
            "call": "call_" + _token(choices, 24),
            "order": _fill(
                choices, choices.choice(["ORD-dddddddd", "ddd-ddddddd-ddddddd", "d" * 10, "d" * 12])
            ),
            "message": choices.randrange(10**18, 2 * 10**18),
            "version": ".".join(str(choices.randrange(30)) for _ in range(choices.choice([3, 3, 3, 4]))),
            "took": choices.random() * 100,
        }
        as_line = " ".join(f"{name}={value}" for name, value in fields.items())
        records.append(json.dumps(fields) if index % 2 else as_line)
    return records


def _token(choices, length):
    return "".join(choices.choices(string.ascii_letters + string.digits, k=length))


def _fill(choices, shape):
    alphabets = {"d": string.digits, "A": string.ascii_uppercase}
    return "".join(choices.choice(alphabets.get(character, character)) for character in shape)


def _in_fours(choices, text):
    return choices.choice(["", " ", " ", "-"]).join(re.findall(".{1,4}", text))


def _email(choices):
    first, last = choices.sample(["ada", "Bo", "chen", "dmitri", "éva", "o'neil", "van-dyk", "x9"], 2)
    local = choices.choice([first, f"{first}.{last}", f"{first}_{last}77", f"{first}+{last}"])
    return local + "@" + choices.choice(["example.com", "mail.example.co.uk", "my-firm.example", "163.com"])


def _phone(choices):
    region, kinds = choices.choice(_REGIONS), phonenumbers.PhoneNumberType
    number = phonenumbers.example_number_for_type(region, choices.choice([kinds.MOBILE, kinds.FIXED_LINE]))
    number.national_number += choices.randrange(1000) - number.national_number % 1000
    forms = phonenumbers.PhoneNumberFormat
    return phonenumbers.format_number(
        number, choices.choice([forms.E164, forms.INTERNATIONAL, forms.NATIONAL])
    )


def _card(choices):
    prefix, length = choices.choice(_CARDS)
    digits = prefix + _fill(choices, "d" * (length - len(prefix) - 1))
    total = sum(sum(divmod(int(digit) * (2 - place % 2), 10)) for place, digit in enumerate(reversed(digits)))
    return _in_fours(choices, digits + str(-total % 10))


def _iban(choices):
    country = choices.choice(list(_ACCOUNTS))
    account = _fill(choices, _ACCOUNTS[country])
    number = int("".join(str(int(character, 36)) for character in account + country + "00"))
    return _in_fours(choices, f"{country}{98 - number % 97:02}{account}")


def _ssn(choices):
    groups = (
        f"{choices.randrange(1, 666):03}",
        f"{choices.randrange(1, 100):02}",
        f"{choices.randrange(1, 10**4):04}",
    )
    return choices.choice("--- ").join(groups)


def _ip(choices):
    if choices.random() < 0.7:
        return ".".join(str(choices.randrange(*limits)) for limits in [(1, 127), (256,), (256,), (1, 255)])
    groups = [f"{choices.randrange(1, 2**16):x}" for _ in range(7)]
    return choices.choice(
        ["2a02:" + ":".join(groups), f"2001:db8::{groups[0]}", f"fd00:{groups[0]}::{groups[1]}"]
    )
