"""Sets up the development environment, and runs things in it. It needs only Python 3.14+.

python dev.py demo            run the demo; any other headrace command works too
python dev.py test [OPTIONS]  run the tests; options go to pytest
python dev.py lint            run ruff, mypy and the import rules
python dev.py bench [NAMES]   time Headrace beside its peers
python dev.py docs            write docs/supported.md from the code's own tables
python dev.py lock            pin the dependencies in pyproject.toml again
"""

import hashlib
import os
import subprocess
import sys
import tomllib
import venv
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / os.environ.get("HEADRACE_VENV", ".venv")
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PINS = {"run": "requirements.txt", "dev": "requirements-dev.txt"}


def call(program: str, *arguments: str | Path, cwd: Path | None = ROOT) -> None:
    process = subprocess.Popen([BIN / program, *arguments], cwd=cwd)
    while process.returncode is None:
        try:
            process.wait()
        except KeyboardInterrupt:  # The program got it too, and decides what it means.
            continue
    if process.returncode:
        sys.exit(process.returncode)


def install(purpose: str) -> None:
    wanted = b"".join((ROOT / name).read_bytes() for name in (PINS[purpose], "pyproject.toml"))
    stamp = VENV / f"installed-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if stamp.exists():
        return
    print(f"Installing into {VENV.name}. This happens once.", file=sys.stderr)
    if not any(BIN.glob("pip*")):
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    # To run, the pins only fix versions: the connectors' extras are large, and can wait.
    pins = ("--requirement" if purpose == "dev" else "--constraint", PINS[purpose])
    call("python", "-m", "pip", "install", "-qq", *pins, "--editable", ".")
    stamp.touch()


def lint() -> None:
    call("ruff", "check")
    call("ruff", "format", "--check")
    call("mypy")
    call("lint-imports")


def lock() -> None:
    pin = ["pip", "compile", "pyproject.toml", "--universal", "--python-version", "3.14"]
    pin += ["--upgrade", "--quiet", "--no-header", "--no-annotate"]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    # Every connector's extra, as a deployed factory may use any.
    pin += (f"--extra={name}" for name in project["optional-dependencies"] if name != "dev")
    call("uv", *pin, "--extra", "dev", "--output-file", PINS["dev"])
    call("uv", *pin, "--constraints", PINS["dev"], "--output-file", PINS["run"])


def main(task: str = "", *arguments: str) -> None:
    tasks: dict[str, Callable[[], None]] = {
        "test": lambda: call("pytest", "-n", "auto", "--dist", "loadfile", *arguments),
        "lint": lint,
        "lock": lock,
        "docs": lambda: call("python", "docs/supported.py"),
        "bench": lambda: call("python", "-m", "benchmarks", *arguments),
    }
    if sys.version_info < (3, 14):
        sys.exit(f"Headrace needs Python 3.14 or later, and this is {sys.version.split()[0]}.")
    if not task:
        sys.exit(__doc__)
    install("dev" if task in tasks else "run")
    tasks.get(task, lambda: call("headrace", task, *arguments, cwd=None))()


if __name__ == "__main__":
    main(*sys.argv[1:])
