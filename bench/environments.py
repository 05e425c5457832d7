"""Peers live in environments of their own, so that none becomes a dependency of the product."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import msgspec

from bench.model import Side

ROOT = Path(__file__).parents[1]
_THREADS = ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in _THREADS} | {"POLARS_MAX_THREADS": "1"}


def python(environment: str | None) -> str:
    """The interpreter of an environment, which is installed first if its list has changed."""
    if environment is None:
        return sys.executable
    wanted = ROOT / "bench" / "peers" / f"{environment}.txt"
    folder = ROOT / ".peers" / environment
    interpreter, stamp = str(folder / "bin" / "python"), folder / "installed.txt"
    if not stamp.exists() or stamp.read_text() != wanted.read_text():
        print(f"installing the peer environment {environment}", file=sys.stderr)
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        # Each list is complete, and can so hold versions that a dated peer does not declare.
        install = ["pip", "install", "--no-deps", "--compile-bytecode", "--requirements", wanted]
        subprocess.run([*uv, *install, "--python", interpreter], check=True)
        stamp.write_text(wanted.read_text())
    return interpreter


def measure(side: Side) -> Any:
    """Run one side on one thread, in a new process."""
    # A forced OpenBLAS kernel would slow every peer that is built on NumPy.
    variables = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")}
    with tempfile.TemporaryDirectory() as folder:
        reply = Path(folder) / "reply.json"
        call = [side.function, msgspec.json.encode(side.arguments).decode(), reply]
        subprocess.run(
            [python(side.environment), "-m", "bench.measure", *call],
            cwd=ROOT,
            env=variables | _ONE_THREAD,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return msgspec.json.decode(reply.read_bytes())
