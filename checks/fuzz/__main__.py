"""Coverage-guided fuzzing with atheris. Run `python -m checks.fuzz` from the repository's root."""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

NAMES = ("requests", "answers", "streams", "replies", "redactions", "texts", "translation")
FINDINGS = Path("build/fuzz")


def fuzz(name: str, options: list[str]) -> None:
    """libFuzzer ends the process, so each target needs one of its own."""
    with atheris.instrument_imports(include=["acs_harness"], enable_loader_override=False):
        import acs_harness.formats.estimate
        import acs_harness.formats.recognition
        import acs_harness.protocol.handshake
        import acs_harness.protocol.modifications
        import acs_harness.text.detectors
        import acs_harness.text.scanning
        import acs_harness.translation  # noqa: F401
    from checks.fuzz import bench, codecs, protocol, texts, translation

    target = (codecs.TARGETS | protocol.TARGETS | texts.TARGETS | translation.TARGETS)[name]
    corpus = target.corpus()
    donors = bench.members_in(corpus)
    if (folder := Path(options[-1])).is_dir():
        for index, raw in enumerate(corpus):
            (folder / f"seed-{index}").write_bytes(raw)

    def mutate(raw: bytes, max_size: int, seed: int) -> bytes:
        choices = random.Random(seed)
        reshaped = bench.reshape(raw, choices, donors) if len(raw) > 2 and choices.random() < 0.7 else None
        return (reshaped or atheris.Mutate(raw, max_size))[:max_size]

    atheris.Setup([sys.argv[0], *options], target.run, custom_mutator=mutate)
    atheris.Fuzz()


def run(name: str, options: list[str]) -> bool:
    command = [sys.executable, "-m", "checks.fuzz", "--worker", name, f"-artifact_prefix={FINDINGS}/{name}-"]
    done = subprocess.run(
        [*command, *options], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )
    lines = done.stdout.splitlines()
    if done.returncode:
        story = [line[:300] for line in lines if not line.startswith("#")]
        print(f"{name} FAILED", *story[-50:], sep="\n", flush=True)
    else:
        print(f"{name}:", *(line for line in lines if "\tDONE" in line or "Executed" in line), flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="nox -s fuzz --")
    parser.add_argument("targets", nargs="*", help=f"any of {', '.join(NAMES)}; all by default")
    parser.add_argument("--seconds", type=int, default=30, help="for each target (default: 30)")
    parser.add_argument("--replay", type=Path, help=f"run one finding from {FINDINGS} again")
    arguments = parser.parse_args()
    names = [arguments.replay.name.partition("-")[0]] if arguments.replay else arguments.targets or NAMES
    if not set(names) <= set(NAMES) or arguments.seconds < 1:
        parser.error(f"The targets are {', '.join(NAMES)}, and each needs at least a second.")
    FINDINGS.mkdir(parents=True, exist_ok=True)
    if arguments.replay:
        return 0 if run(names[0], [str(arguments.replay)]) else 1
    limits = [f"-max_total_time={arguments.seconds}", "-max_len=16384", "-timeout=60"]
    passed = []
    for name in names:
        with tempfile.TemporaryDirectory() as corpus:
            passed.append(run(name, [*limits, corpus]))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    if sys.argv[1:2] == ["--worker"]:
        fuzz(sys.argv[2], sys.argv[3:])
    sys.exit(main())
