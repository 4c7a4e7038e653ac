"""The results file: one framework's cases, as a run leaves them for the matrix."""

import json
from dataclasses import asdict, dataclass

PASS = "pass"
FAIL = "fail"
NOT_APPLICABLE = "not applicable"
NOT_COVERED = "not covered"
MISSING = "missing"


@dataclass
class Case:
    section: str
    row: str
    wire: str
    status: str = MISSING  # so a case that was filtered out, or never reached, is no pass
    reason: str = ""


def load(path):
    return [Case(**case) for case in json.loads(path.read_text(encoding="utf-8")).values()]


def save(path, cases):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        json.dumps({name: asdict(case) for name, case in cases.items()}, indent=1), encoding="utf-8"
    )


def record(case, report, *, not_covered):
    """Take in one phase of a test, and make pytest's report agree with the matrix."""
    if report.skipped or hasattr(report, "wasxfail"):
        vars(report).pop("wasxfail", None)
        report.outcome, report.longrepr = "failed", "A scenario may not be skipped or expected to fail."
    if not_covered:
        case.status = NOT_COVERED
        report.outcome, report.wasxfail = "skipped", "not covered with the wire gate off"
    elif report.failed:
        case.status = FAIL
    elif report.when == "call":
        case.status = PASS
