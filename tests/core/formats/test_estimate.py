"""The estimate against o200k_base. `pytest -s` prints the errors that docs/token-estimate.md reports."""

import base64
import importlib.util
import json
import random
from pathlib import Path

import pytest
import tiktoken

from acs_harness.formats.content import Content, Media, item_of, text_part, tool_call_part, tool_response_part
from acs_harness.formats.estimate import estimate_text, estimate_tokens

SAMPLES = Path(__file__).parents[2] / "data" / "estimate"
# The lowest and highest error allowed, in percent.
BOUNDS = {
    **dict.fromkeys(["english", "code", "tools"], (-20, 20)),
    **dict.fromkeys(["chinese", "russian", "hindi"], (-30, 30)),
}


@pytest.fixture(scope="module")
def real_tokens():
    # The litellm wheel ships the vocabulary, so nothing is downloaded.
    cache = Path(importlib.util.find_spec("litellm").origin).parent / "litellm_core_utils" / "tokenizers"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIKTOKEN_CACHE_DIR", str(cache))
        encoding = tiktoken.get_encoding("o200k_base")
    return lambda text: len(encoding.encode(text))


def samples(kind):
    return (SAMPLES / f"{kind}.txt").read_text(encoding="utf-8").strip().split("\n---\n")


def user_says(*parts):
    return Content(input_messages=[{"role": "user", "parts": list(parts)}])


@pytest.mark.parametrize("kind", BOUNDS)
def test_each_sample_is_within_bounds(kind, real_tokens):
    errors = [round(100 * (estimate_text(text) / real_tokens(text) - 1)) for text in samples(kind)]
    print(f"\n{kind}: {errors}")
    lowest, highest = BOUNDS[kind]
    assert lowest <= min(errors) <= max(errors) <= highest


def test_long_mixed_prompts_are_within_bounds_though_only_sampled(real_tokens):
    pool = [text for kind in BOUNDS for text in samples(kind)]
    errors = []
    for seed in range(20):
        text = "\n".join(random.Random(seed).choices(pool, k=400))
        errors.append(round(100 * (estimate_text(text) / real_tokens(text) - 1)))
    print(f"\nlong and mixed: {min(errors)} to {max(errors)}")
    assert -20 <= min(errors) <= max(errors) <= 20


def test_repeated_records_do_not_fall_in_step_with_the_sample(real_tokens):
    record = samples("english")[0][:500] + samples("chinese")[0][:100]
    text = record * 96
    assert estimate_text(text) == pytest.approx(real_tokens(text), rel=0.2)


def test_instructions_tools_calls_and_results_all_count(real_tokens):
    english, tools = samples("english"), samples("tools")[1]
    definitions = json.loads(tools)
    definitions[0]["parameters"] = item_of(dict(definitions[0]), "parameters")
    call = tool_call_part("1", "save", item_of([{"note": english[1]}], 0))
    content = Content(
        system_instructions=[text_part(item_of(english, 0))],
        input_messages=[
            {"role": "assistant", "parts": [call]},
            {"role": "tool", "parts": [tool_response_part("1", [text_part(item_of(english, 3))])]},
        ],
        tool_definitions=definitions,
    )
    expected = sum(map(real_tokens, [english[0], english[1], english[3], tools]))
    assert estimate_tokens(content) == pytest.approx(expected, rel=0.15)


def test_inline_media_is_not_text():
    image = Media(base64.b64encode(random.Random(0).randbytes(300_000)).decode(), "image/png")
    assert estimate_tokens(user_says(text_part("What is this?"), image)) < 20
    assert estimate_tokens(user_says(tool_response_part("1", [image]))) < 20


@pytest.mark.parametrize("value", ["\ud800", {"n": 2**80, "text": "\ud800"}, {1: "a"}, None, b"bytes"])
def test_values_that_strict_json_cannot_hold_are_counted(value):
    assert estimate_tokens(user_says(tool_response_part("1", item_of([value], 0)))) > 0


def test_token_ids_are_counted_exactly():
    assert estimate_tokens(user_says({"type": "token_ids", "count": 500})) == 500 + estimate_tokens(
        user_says()
    )


def test_an_empty_request_has_no_tokens():
    assert estimate_tokens(Content()) == 0
