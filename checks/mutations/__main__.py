"""Plants each fault in a temporary copy of the source, and shows that its test then fails.

Run `python -m checks.mutations [NAME ...]` from the repository's root.
"""

import json
import os
import pkgutil
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path

import checks.mutations.faults
from checks.mutations.fault import Fault
from checks.mutations.outcomes import PACKAGES

SOURCES = (Path("packages/core/src"), Path("packages/guardian/src"))
CAUGHT = "caught"
_AREAS = pkgutil.iter_modules(checks.mutations.faults.__path__, "checks.mutations.faults.")
FAULTS: list[Fault] = [fault for area in _AREAS for fault in import_module(area.name).FAULTS]


class Invalid(Exception):
    """The run proves nothing, either way."""


def mutated(source: Path, fault: Fault) -> str:
    file = source / fault.file
    text = file.read_text(encoding="utf-8") if file.exists() else ""
    if (count := text.count(fault.old)) != 1 or "\n" in fault.old + fault.new:
        raise Invalid(
            f"{fault.name}: its line is in {fault.file} {count} times. Update checks/mutations/faults."
        )
    text = text.replace(fault.old, fault.new)
    try:
        compile(text, fault.file, "exec")
    except SyntaxError:
        raise Invalid(f"{fault.name}: the changed line is not valid Python.") from None
    return text


def run_tests(source: Path, tests: list[str]) -> tuple[list[list[str]], str]:
    """Each test's id and outcome, up to the first that does not pass, and pytest's output."""
    report = source.with_suffix(".json")
    # PYTHONPATH comes before the installed packages, in the processes that a test starts too.
    env = {**os.environ, "PYTHONPATH": str(source), "MUTATION_REPORT": str(report)}
    # Libraries are compiled once for all runs. Each copy has a path of its own, so none meets stale bytecode.
    env |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(source.with_name("bytecode"))}
    probe = f"import importlib.util as u\nfor name in {PACKAGES}: print(u.find_spec(name).origin)"
    found = subprocess.check_output([sys.executable, "-c", probe], env=env, text=True, cwd=source.parent)
    options = ["-xq", "--tb=short", "-p", "no:cacheprovider", "-p", "checks.mutations.outcomes"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, f"--basetemp={source}-tmp", *tests],
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode not in (0, 1) or not report.exists():
        raise Invalid(f"pytest could not run the tests:\n{done.stdout}")
    written = json.loads(report.read_text())
    for file in (*found.splitlines(), *written["sources"]):
        if file and not Path(file).is_relative_to(source):
            raise Invalid(f"{file} was imported, and not the copy in {source}.")
    return written["outcomes"], done.stdout


def check_baseline(clean: Path, faults: list[Fault]) -> None:
    tests = sorted({fault.test for fault in faults})
    outcomes, output = run_tests(clean, tests)
    passed = {test.partition("[")[0] for test, outcome in outcomes if outcome == "passed"}
    if passed != set(tests) or any(outcome not in ("passed", "skipped") for _, outcome in outcomes):
        raise Invalid(f"The tests must run and pass with no fault planted:\n{output}")
    print(f"With no fault, all {len(tests)} tests pass.", flush=True)


def try_fault(clean: Path, fault: Fault) -> str:
    source = shutil.copytree(clean, clean.with_name(fault.name))
    file = source / fault.file
    file.write_text(mutated(clean, fault), encoding="utf-8")
    try:
        outcomes, _ = run_tests(source, [fault.test])
    except Invalid as error:
        return f"INVALID: {error}"
    ended = [outcome for _, outcome in outcomes if outcome not in ("passed", "skipped")]
    if not ended:
        return "SURVIVED"
    return CAUGHT if ended[0] == "failed" else f"INVALID: {ended[0]}"


def main(names: list[str]) -> int:
    if unknown := set(names) - {fault.name for fault in FAULTS}:
        raise Invalid(f"No fault is named {', '.join(sorted(unknown))}. See checks/mutations/faults.")
    faults = [fault for fault in FAULTS if not names or fault.name in names]
    caught = 0
    with tempfile.TemporaryDirectory(prefix="mutations-") as folder:
        clean = Path(folder).resolve() / "clean"
        for source in SOURCES:
            shutil.copytree(source, clean, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
        for fault in faults:
            mutated(clean, fault)
        check_baseline(clean, faults)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for fault, result in zip(faults, pool.map(partial(try_fault, clean), faults), strict=True):
                caught += result == CAUGHT
                print(f"{result:8} {fault.name:44} {fault.test}", flush=True)
    print(f"{caught} of {len(faults)} faults were caught.")
    return 0 if caught == len(faults) else 1


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except Invalid as error:
        sys.exit(str(error))
