"""Canonical JSON, signing and reply binding, against the standard's vectors and against rfc8785."""

import dataclasses
import json
import uuid
from pathlib import Path

import pytest
import rfc8785
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.protocol.canonical import NotCanonical, canonical_json
from acs_harness.protocol.decisions import read_decision
from acs_harness.protocol.envelope import new_id
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.protocol.handshake import read_server_hello
from acs_harness.protocol.modifications import read_modifications
from acs_harness.protocol.pointer import format_pointer, parse_pointer, replaced_all
from acs_harness.protocol.projection import to_json
from acs_harness.protocol.replies import parse_reply, result_of
from acs_harness.protocol.signing import Signer, derive_key

VECTORS = Path("tests/data/acs/vectors")
SESSION = json.loads((VECTORS / "example-session.json").read_text())
SIGNER = Signer(bytes.fromhex(SESSION["key_hex"]), "2026-10")
HELLO, ALLOWED, DENIED, REPLAYED = SESSION["exchanges"]

seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)
scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(2**53) + 1, 2**53 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
)
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=12
)


def vectors(name):
    return pytest.mark.parametrize(
        "vector", json.loads((VECTORS / name).read_text()), ids=lambda v: v["name"]
    )


@pytest.mark.parametrize("name", ["arrays", "french", "values"])
def test_canonical_json_gives_the_published_bytes(name):
    value = json.loads((VECTORS / f"jcs/input/{name}.json").read_bytes())
    assert canonical_json(value) == (VECTORS / f"jcs/output/{name}.json").read_bytes()


@seeded
@given(values)
def test_canonical_json_equals_rfc8785(value):
    assert canonical_json(value) == rfc8785.dumps(value)


def test_keys_sort_by_utf16_code_unit():
    assert canonical_json({"\ufb33": 1.0, "\U0001f600": 1e21}) == '{"\U0001f600":1e+21,"\ufb33":1}'.encode()


@pytest.mark.parametrize(
    "value", [float("nan"), float("inf"), 2**53, "\ud800", {1: 2}, {"\ud800": 1}, b"x", {1}]
)
def test_what_has_no_canonical_form_is_refused_and_its_projection_is_not(value):
    with pytest.raises(NotCanonical):
        canonical_json({"a": [value]})
    assert canonical_json(to_json({"a": [value]})).startswith(b'{"a":[')


def test_projection_keeps_what_a_policy_could_read():
    @dataclasses.dataclass
    class Row:
        name: str

    class Broken:
        def __str__(self):
            raise RuntimeError

    cycle = {"n": float("nan")}
    cycle["self"] = cycle
    assert to_json([Row("a\ud800"), cycle, b"text", {1: "x", "1": "y"}, 2**60, Broken()]) == [
        {"name": "a\ufffd"},
        {"n": "nan", "self": "[cycle]"},
        "text",
        {"1": "x", "1_": "y"},
        "1152921504606846976",
        "[Broken]",
    ]


def test_a_set_has_one_order_in_every_process():
    assert to_json({"tags": set("hgfedcba"), "mixed": frozenset({(2,), 1, "x"})}) == {
        "tags": list("abcdefgh"),
        "mixed": ["x", 1, [2]],
    }


def test_deep_nesting_is_refused_not_cut_off():
    value = "secret"
    for _ in range(200):
        value = [value]
    with pytest.raises(Unreadable, match="nested"):
        to_json(value)


@vectors("hkdf.json")
def test_session_keys(vector):
    assert derive_key(bytes.fromhex(vector["secret_hex"]), vector["session_id"]).hex() == vector["key_hex"]


@vectors("signing.json")
def test_signing_vectors(vector):
    envelope = vector["signed"]
    member = next(name for name in ("params", "result", "error") if name in envelope)
    unsigned = {**envelope, member: {k: v for k, v in envelope[member].items() if k != "signature"}}
    if "signing_input" in vector:
        assert canonical_json(unsigned).decode() == vector["signing_input"]
    if "key_hex" in vector:
        signer = Signer(bytes.fromhex(vector["key_hex"]), envelope[member]["signature"]["key_id"])
        assert json.loads(signer.sign(unsigned, member)) == envelope
        assert signer.verifies(envelope, member)


def test_the_example_session_is_read_as_published():
    def result(exchange):
        assert SIGNER.verifies(exchange["request"], "params")
        return result_of(exchange["response"], exchange["request"], SIGNER)

    terms = read_server_hello(result(HELLO), HELLO["request"]["params"]["payload"])
    assert (terms.seconds_for("steps/sessionStart"), terms.denies_on_failure) == (5, True)
    assert read_decision(result(ALLOWED), ALLOWED["request"]["params"]["request_id"]).kind == "allow"
    denial = read_decision(result(DENIED), DENIED["request"]["params"]["request_id"])
    assert (denial.kind, denial.reason_codes) == ("deny", ["provider_not_allowed"])
    with pytest.raises(DecisionFailure) as replay:
        result(REPLAYED)
    assert (replay.value.error_code, replay.value.follows_posture) == (-32005, False)


@seeded
@given(st.data())
def test_any_changed_byte_of_a_signed_reply_is_refused(data):
    body = bytearray(canonical_json(DENIED["response"]))
    body[data.draw(st.integers(0, len(body) - 1))] ^= data.draw(st.integers(1, 255))
    with pytest.raises(DecisionFailure):
        result_of(parse_reply(200, bytes(body)), DENIED["request"], SIGNER)


@seeded
@given(st.sampled_from([*DENIED["response"]["result"], "added"]), values)
def test_any_changed_member_of_a_signed_reply_is_refused(name, value):
    result = DENIED["response"]["result"]
    assume(name not in result or result[name] != value)
    with pytest.raises(DecisionFailure) as refused:
        result_of({**DENIED["response"], "result": {**result, name: value}}, DENIED["request"], SIGNER)
    assert (refused.value.failure, refused.value.follows_posture) == ("signature_invalid", False)


def test_ids_are_fresh_uuid4s():
    ids = [new_id() for _ in range(200)]
    assert len(set(ids)) == 200
    assert all(str(uuid.UUID(text, version=4)) == text for text in ids)


@seeded
@given(st.lists(st.text(), min_size=1))
def test_pointers_round_trip(path):
    assert parse_pointer(format_pointer(path)) == tuple(path)


@pytest.mark.parametrize("pointer", ["", "a", "/a/01", "/a/-", "/a/-1", "/a/2", "/b", "/a/0/x", "/a/~2"])
def test_a_pointer_that_does_not_resolve_cannot_be_applied(pointer):
    with pytest.raises(CannotApply):
        replaced_all({"a": ["x", "y"]}, [(parse_pointer(pointer), "z")])


@pytest.mark.parametrize(
    "modifications",
    [
        None,
        {},
        {"redactions": [], "parameter_overrides": {}},
        {"modified_content": 1},
        {"modified_content": "x", "redactions": [{"path": "/a"}]},
        {"redactions": [{"path": "/a", "replacement": 1}]},
        {"redactions": [{"path": "/arguments/to/value"}], "parameter_overrides": {"to": 1}},
        {"redactions": [{"path": "/arguments"}], "parameter_overrides": {"to": 1}},
    ],
)
def test_an_empty_or_invalid_modify_cannot_be_applied(modifications):
    with pytest.raises(CannotApply):
        read_modifications(modifications)
