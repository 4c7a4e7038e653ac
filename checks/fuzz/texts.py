"""The text reader: folding, JSON inside strings, inline files, and the detectors on top of them."""

import base64
import json
import re

from acs_harness.text.detectors import BUILT_IN
from acs_harness.text.documents import holds_json
from acs_harness.text.locating import plain_texts
from acs_harness.text.matchers import Matcher
from acs_harness.text.patterns import pattern_matcher
from acs_harness.text.scanning import find_spans, without_media
from acs_harness.text.spans import replace
from checks.fuzz.bench import MASK, SECRET, Target

_PATTERNS = [SECRET, r"\bJosé\b", r"pin=\S+", r'"password":\s*"[^"]*"', r"\d{4}\w*"]
MATCHERS = [
    *BUILT_IN.values(),
    *(pattern_matcher(pattern, replacement=MASK) for pattern in _PATTERNS),
    Matcher("keys", replacement='"\\\n', keys=frozenset({"customer_name"})),
]


def check_text(case, choices, data):
    text = data.decode(errors="replace")
    for _ in range(choices.randrange(3)):
        text = json.dumps([text], ensure_ascii=choices.random() < 0.5)
    spans = find_spans(MATCHERS, text)
    assert all(0 <= span.start < span.end <= len(text) for span in spans)
    clean = replace(text, spans)
    assert holds_json(clean) or not holds_json(text), "a redaction broke JSON"
    has_file = any(span.in_file for span in spans)
    # Otherwise a redaction may have mended broken JSON, in which a file then shows.
    if has_file or SECRET in clean:
        assert not [each for each in plain_texts(clean) if SECRET in without_media(each)], "a match is left"
    # A file is encoded anew, and may so lose bytes that were no text.
    if not has_file:
        assert replace(text, spans, lambda _, value: value) == text


def _file(text):
    return base64.b64encode(text.encode()).decode()


_PROSE = (
    f"José: {SECRET}, hun\u200bter\uff12, pin=4417 ada@example.com +44 20 7946 0958 4111\u00a01111 1111 1111 "
    "DE89 3704 0044 0532 0130 00 SSN 219-09-9999 at 203.0.113.7 or 2001:db8::1 postgres://app:s3cretpw@db/x"
)
_DOCUMENTS = [
    {"text": _PROSE, SECRET: [4111111111111111, 0.4111111111111111, -1e30], "password": "x\\y"},
    {"customer_name": ["Ada", 7, {"last": "L"}], "inner": json.dumps({"password": 'a"b', "card": 41111})},
    {
        "mime_type": "text/csv",
        "data": _file(_PROSE),
        "url": "data:application/json;base64," + _file(f'["{SECRET}"]'),
    },
    {"type": "image", "base64": "iVBORw0KGg" + "A" * 60 + SECRET, "caption": SECRET},
]
_SEEDS = [_PROSE, repr(_DOCUMENTS[1]), re.sub(" ", r"\\n", _PROSE), *map(json.dumps, _DOCUMENTS)]
TARGETS = {"texts": Target(check_text, [(None, seed.encode()) for seed in _SEEDS])}
