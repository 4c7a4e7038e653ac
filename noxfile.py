"""Every check of the project. `nox` runs the default ones, and `nox -l` lists them all."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nox

nox.needs_version = ">=2025.5"
nox.options.default_venv_backend = "uv"

ADAPTERS = ["litellm", "google-adk", "agent-framework", "langchain", "openai-agents", "pydantic-ai"]
UNADAPTED = ["smolagents", "llama-index", "haystack"]
CORE_TESTS = ["core", "guardian", "examples"]
# ACS_NEWEST=1 drops the pins, to try the newest release of everything.
PINS = [] if os.environ.get("ACS_NEWEST") == "1" else ["-c", "constraints.txt"]
RESULTS = Path("build/conformance")
# With no bytecode, each process that a test starts would compile its libraries again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def editable(*packages: str) -> list[str]:
    return [word for package in ("core", "guardian", *packages) for word in ("-e", f"packages/{package}")]


def requirements(*files: str) -> list[str]:
    return [word for file in ("tests/requirements-base.txt", *files) for word in ("-r", file)]


def install_everything(session: nox.Session, *more: str) -> None:
    files = [f"packages/{adapter}/test-requirements.txt" for adapter in ADAPTERS]
    session.install(*PINS, *editable(*ADAPTERS), *requirements("tests/requirements.txt", *files), *more)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style and formatting, tests included."""
    session.install(*PINS, "ruff")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session
def types(session: nox.Session) -> None:
    """Check the source with mypy, strictly."""
    install_everything(session, "mypy", "types-python-dateutil", "types-PyYAML", "types-requests")
    session.run("mypy")


@nox.session
def imports(session: nox.Session) -> None:
    """Check which package and layer may import which."""
    session.install(*PINS, "import-linter")
    session.install("--no-deps", *editable(*ADAPTERS))
    session.run("lint-imports")


@nox.session
def tests(session: nox.Session) -> None:
    """Test the core, the Guardian, the docs and the examples, with all six adapters installed together."""
    install_everything(session)
    apart = ["--ignore=tests/adapters", "--ignore=tests/neighbours"]
    session.run("pytest", *(session.posargs or ["-q", "-n", "auto", *apart]))


@nox.session
def neighbours(session: nox.Session) -> None:
    """Test beside the servers, event loops, error trackers and recorders that users run."""
    files = [
        "tests/requirements.txt",
        "packages/litellm/test-requirements.txt",
        "tests/neighbours/requirements.txt",
    ]
    session.install(*PINS, *editable("langchain", "litellm"), *requirements(*files))
    options = ["-q", "-n", "auto", "--dist=loadfile", "--disable-warnings"]
    session.run("pytest", *options, "tests/neighbours", *session.posargs)


@nox.session
def conformance(session: nox.Session) -> None:
    """Test each adapter alone in an environment, and print the matrix. `-- --write` updates the docs."""
    shutil.rmtree(RESULTS, ignore_errors=True)
    failed = in_parallel(session, [adapter_job(session, adapter, PINS, RESULTS) for adapter in ADAPTERS])
    session.install(*PINS, *editable(), *requirements())
    session.run("python", "-m", "conformance.matrix", *(session.posargs or ["--check"]))
    if failed:
        session.error(f"failed: {', '.join(failed)}")


@nox.session(default=False)
def oldest(session: nox.Session) -> None:
    """Test on the oldest versions that our packages declare. `-- core` or `-- ADAPTER` picks one."""
    # Most frameworks need newer libraries than the core does, so its bounds are tried apart from theirs.
    names = session.posargs or ["core", *ADAPTERS]
    if "core" in names:
        # The demo runs on LangChain.
        demo = [*editable("langchain"), "langchain-anthropic", "langchain-openai"]
        wanted = [*demo, *requirements("tests/requirements.txt")]
        session.install(*lower_bounds(session, "core", "guardian"), *wanted)
        # The estimate's tests take a vocabulary from LiteLLM, which these versions are too old for.
        options = ["-q", "-n", "auto", "--ignore=tests/core/formats/test_estimate.py"]
        session.run("pytest", *options, *(f"tests/{area}" for area in CORE_TESTS))
    results = Path(session.create_tmp(), "results")
    jobs = [
        adapter_job(session, name, lower_bounds(session, name), results) for name in names if name != "core"
    ]
    if failed := in_parallel(session, jobs):
        session.error(f"failed: {', '.join(failed)}")


def lower_bounds(session: nox.Session, *packages: str) -> list[str]:
    """Options that pin what these packages and their extras need to the oldest versions allowed."""
    declared = []
    for package in packages:
        project = nox.project.load_toml(f"packages/{package}/pyproject.toml")["project"]
        declared += sum(project.get("optional-dependencies", {}).values(), project["dependencies"])
    pins = Path(session.create_tmp(), f"{packages[0]}.txt")
    pins.write_text("\n".join(line.replace(">=", "==") for line in declared if ">=" in line))
    return ["-c", str(pins)]


@nox.session(default=False)
def unadapted(session: nox.Session) -> None:
    """Run frameworks that have no adapter, unchanged, under `acs-harness run`."""
    session.install(*editable(), *requirements("conformance/unadapted/requirements.txt"))
    for framework in UNADAPTED:
        session.run("pytest", "-q", "conformance", "--framework", framework, "--results", str(RESULTS))
    session.run("python", "-m", "conformance.matrix", "--unadapted", *(session.posargs or ["--check"]))


@nox.session(default=False)
def agent_hooks(session: nox.Session) -> None:
    """Run the agent-hooks conformance kit through the Agent Framework adapter."""
    run_external(session, "agent-framework")


@nox.session(default=False)
def ctrlrun(session: nox.Session) -> None:
    """Let ctrlrun decide a LangChain agent's tool calls."""
    run_external(session, "langchain")


@nox.session(default=False)
def install(session: nox.Session) -> None:
    """Install each package with pip and uv, from wheels, git and a clone, and run its README's program."""
    session.install(*PINS, "pip", "uv", *editable(), *requirements())
    session.run("pytest", "-q", "--timeout=1800", "checks/install", *session.posargs)


@nox.session(default=False)
def real_model(session: nox.Session) -> None:
    """Run each adapter against a small model on llama.cpp, with `acs-harness serve` as the Guardian."""
    server = shutil.which("llama-server") or install_llama_server(session)
    install_everything(session, "-r", "checks/real_model/requirements.txt")
    weights = session.cache_dir / "model.gguf"
    if not weights.exists():
        session.run("python", "checks/real_model/weights.py", str(weights))
    options = [f"--llama-server={server}", f"--weights={weights}", "--timeout=900"]
    session.run("pytest", "-q", "--disable-warnings", "checks/real_model", *options, *session.posargs)


def install_llama_server(session: nox.Session) -> str:
    prefix = session.cache_dir.resolve() / "llama.cpp"
    program = prefix / ("Library/bin/llama-server.exe" if os.name == "nt" else "bin/llama-server")
    if not program.exists():
        from_conda_forge(session, prefix, "llama.cpp=*=cpu*")
    return str(program)


def from_conda_forge(session: nox.Session, prefix: Path, *wanted: str) -> None:
    conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None) or session.error(
        f"This needs micromamba, mamba or conda on the PATH, to install {wanted[-1]}."
    )
    create = ["create", "-q", "-y", "-p", str(prefix), "--override-channels", "-c", "conda-forge"]
    session.run(conda, *create, *wanted, external=True)


@nox.session(default=False)
def presidio(session: nox.Session) -> None:
    """Use the real Presidio analyzer as an outside detector, and score its recognizers beside ours."""
    session.install(*PINS, *editable(), *requirements("checks/presidio/requirements.txt"))
    prefix, model = session.cache_dir.resolve() / "spacy", "**/en_core_web_sm-*/config.cfg"
    if not any(prefix.glob(model)):
        from_conda_forge(session, prefix, "--no-deps", "spacy-model-en_core_web_sm=3.8")
    session.run("pytest", "-q", "checks/presidio", f"--spacy-model={next(prefix.glob(model)).parent}")
    session.run("python", "-m", "checks.presidio.accuracy")


@nox.session(default=False)
def mutations(session: nox.Session) -> None:
    """Plant one-line faults in a copy of the source, and see the tests catch each. `-- NAME` picks one."""
    # The tests of batches run a LangChain agent.
    session.install(
        *PINS, *editable("langchain"), "langchain-openai", *requirements("tests/requirements.txt")
    )
    session.run("python", "-m", "checks.mutations", *session.posargs)


@nox.session(default=False)
def fuzz(session: nox.Session) -> None:
    """Fuzz the codecs, the reply parser, the text reader and redaction. `-- --help` lists the options."""
    session.install(*PINS, *editable(), *requirements("checks/fuzz/requirements.txt"))
    session.run("python", "-m", "checks.fuzz", *session.posargs)


def run_external(session: nox.Session, adapter: str) -> None:
    folder = f"conformance/external/{session.name}"
    session.install(*PINS, *editable(adapter), *requirements(f"{folder}/requirements.txt"))
    session.run("pytest", "-q", folder)


@nox.session(default=False)
def benchmarks(session: nox.Session) -> None:
    """Measure speed and memory against their baselines. `-- NAME...` runs only some."""
    session.install(*PINS, *editable("agent-framework", "langchain"), "-r", "benchmarks/requirements.txt")
    session.run("python", "-m", "benchmarks", *session.posargs)


Job = tuple[str, Sequence[Sequence[str]]]


def adapter_job(session: nox.Session, adapter: str, constraints: list[str], results: Path) -> Job:
    module = adapter.replace("-", "_")
    environment = Path(session.create_tmp(), adapter)
    python = str(environment / ("Scripts" if os.name == "nt" else "bin") / "python")
    uv = shutil.which("uv") or session.error("This needs uv on the PATH. Run: pip install uv")
    wanted = [*constraints, *editable(adapter), *requirements(f"packages/{adapter}/test-requirements.txt")]
    pytest = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    return adapter, [
        [uv, "venv", "-q", "--clear", "--python", str(Path(session.bin, "python")), str(environment)],
        [uv, "pip", "install", "-q", "--python", python, *wanted],
        [*pytest, "conformance", "--framework", module, "--results", str(results)],
        [*pytest, f"tests/adapters/{module}"],
        [python, "-m", "conformance.wrapped_names", adapter, *({"--write"} & set(session.posargs))],
    ]


def in_parallel(session: nox.Session, jobs: Iterable[Job]) -> list[str]:
    """Run each job's commands in order, one job to a processor. Returns the names of those that failed."""

    def work(job: Job) -> str | None:
        name, commands = job
        for command in commands:
            done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            if done.stdout:
                session.log(f"{name}: {' '.join(command[1:])}")
                print(done.stdout, flush=True)
            if done.returncode:
                return name
        return None

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return [name for name in pool.map(work, jobs) if name]
