"""What the benchmarks share: reference programs in venvs of their own, timing, and the lines that they print."""

import hashlib
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"
FAULTCAP = str(Path(sys.executable).with_name("faultcap"))


def reference_venv(name: str, *requirements: str) -> Path:
    """The `bin` folder of a venv that holds `requirements`, installed once."""
    digest = hashlib.sha256(" ".join(requirements).encode()).hexdigest()[:12]
    venv = Path.home() / ".cache" / "faultcap-benchmarks" / f"{name}-{digest}"
    if not (venv / "installed").exists():
        print(f"Installing {' '.join(requirements)}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", venv], check=True)
        subprocess.run([venv / "bin" / "pip", "install", "-q", *requirements], check=True)
        (venv / "installed").touch()
    return venv / "bin"


def median_seconds(*contenders: Callable[[], object], rounds: int) -> list[float]:
    """Each contender's median time. They take turns, so a slow spell on the machine falls on all of them."""
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds):
        for contender, taken in zip(contenders, times, strict=True):
            started = time.perf_counter()
            contender()
            taken.append(time.perf_counter() - started)
    return [statistics.median(taken) for taken in times]


def report(
    label: str, value: float, *, at_most: float | None = None, at_least: float | None = None, unit: str = ""
) -> bool:
    """Print one figure beside its target, if it has one, and say whether that was met."""
    met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
    target = f"at most {at_most:g}" if at_most is not None else f"at least {at_least:g}" if at_least is not None else ""
    verdict = f"  (target: {target}{unit}; {'met' if met else 'MISSED'})" if target else ""
    print(f"{label}: {value:,.2f}{unit}{verdict}", flush=True)
    return met
