"""Faults in the codecs and translation."""

from checks.mutations.fault import in_file

FAULTS = [
    *in_file(
        "acs_harness/formats/sse.py",
        (
            "pass-a-tool-call-before-its-verdict",
            "if self._take(event) is Flow.PASS and",
            "if self._take(event) is not Flow.DROP and",
            "core/formats/test_block_answers.py::test_a_live_stream_passes_text_and_withholds_the_tool_call_and_the_end",
        ),
        (
            "redact-only-the-first-delta",
            'container[key] = "" if position else new',
            "container[key] = container[key] if position else new",
            "core/formats/test_openai_properties.py::test_a_redaction_leaves_no_copy",
        ),
    ),
    *in_file(
        "acs_harness/formats/copies.py",
        (
            "leave-a-copy-of-redacted-text",
            "also_write(original, text.write)",
            "pass",
            "core/formats/test_copies.py::test_a_repeated_text_is_shown_once_and_redacted_everywhere",
        ),
    ),
    *in_file(
        "acs_harness/formats/json_body.py",
        (
            "read-one-of-two-repeated-members",
            "raise _RepeatedMember",
            "pass",
            "core/formats/test_json_body.py::test_what_could_hide_text_is_refused_without_quoting_it",
        ),
    ),
    *in_file(
        "acs_harness/formats/recognition.py",
        (
            "miss-an-escaped-path",
            'if "%" in path:',
            "if False:",
            "core/formats/test_recognition.py::test_model_calls",
        ),
    ),
    *in_file(
        "acs_harness/formats/openai/paths.py",
        (
            "pass-a-batch-job",
            "if _is_batch(path, body):",
            "if False:",
            "core/formats/test_recognition.py::test_what_cannot_be_judged_is_refused",
        ),
    ),
]
