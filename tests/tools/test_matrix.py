"""The matrix never shows more than a run proved."""

from types import SimpleNamespace

import pytest

from conformance import matrix, results
from conformance.results import FAIL, MISSING, NOT_APPLICABLE, NOT_COVERED, PASS, Case

MAPPING = "Before\n<!-- matrix:start -->\nold\n<!-- matrix:end -->\nAfter\n"


def save(directory, framework, *statuses):
    cases = [Case("Calls", "Main call", "on", s, "no such thing" * (s == NOT_APPLICABLE)) for s in statuses]
    results.save(directory / f"{framework}.json", dict(enumerate(cases)))


@pytest.fixture
def run(tmp_path):
    for framework in matrix.ADAPTERS.columns:
        save(tmp_path, framework, PASS)
    (tmp_path / "MAPPING.md").write_text(MAPPING)
    return lambda *args: matrix.main(
        ["--results", str(tmp_path), "--mapping", str(tmp_path / "MAPPING.md"), *args]
    )


@pytest.mark.parametrize(
    ("statuses", "cell", "exit_status"),
    [
        ((PASS, NOT_APPLICABLE), "pass", 0),
        ((NOT_APPLICABLE,), "n/a (1)", 0),
        ((PASS, NOT_COVERED), "not covered", 0),
        ((PASS, MISSING), "**MISSING**", 1),
        ((), "**MISSING**", 1),
        ((PASS, NOT_COVERED, FAIL), "**FAIL**", 1),
    ],
)
def test_a_cell_is_as_good_as_its_worst_case(run, tmp_path, capsys, statuses, cell, exit_status):
    save(tmp_path, "litellm", *statuses)
    assert run() == exit_status
    printed = capsys.readouterr().out
    assert f"| Main call | pass | pass | pass | pass | pass | {cell} |" in printed
    assert ("LiteLLM: no such thing" in printed) == (NOT_APPLICABLE in statuses)


def test_a_framework_that_did_not_run_fails_the_whole_matrix_only(run, tmp_path):
    (tmp_path / "litellm.json").unlink()
    assert (run(), run("--framework", "langchain")) == (1, 0)


def test_check_fails_until_the_block_is_written(run, tmp_path):
    assert [run("--check"), run("--write"), run("--check")] == [1, 0, 0]
    written = (tmp_path / "MAPPING.md").read_text()
    assert written.startswith("Before\n<!-- matrix:start -->\n| Scenario") and written.endswith(
        "-->\nAfter\n"
    )


def test_a_mapping_file_without_markers_is_an_error(run, tmp_path):
    (tmp_path / "MAPPING.md").write_text("Nothing here")
    with pytest.raises(SystemExit, match="matrix:start"):
        run("--write")


class Report(SimpleNamespace):
    skipped = property(lambda self: self.outcome == "skipped")
    failed = property(lambda self: self.outcome == "failed")


@pytest.mark.parametrize("fields", [{"outcome": "skipped"}, {"outcome": "passed", "wasxfail": ""}])
def test_a_skip_or_an_expected_failure_is_a_failure(fields):
    case, report = Case("Calls", "Main call", "on"), Report(when="call", **fields)
    results.record(case, report, not_covered=False)
    assert (case.status, report.outcome) == (FAIL, "failed")
