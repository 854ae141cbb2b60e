"""Fuzzes Faultcap's own parsers. Anything but a value or a Refusal is a finding, and so is a hang.

Each reader gets valid samples with a few mutations: of their bytes, or of one value in their structure. An input is
made from the seed, the reader's name and its number alone, so `--only NAME --case NUMBER` repeats one. Each reader
has the same share of CPU time. One input of each kind of finding is kept in the folder that the run names.
"""

import argparse
import itertools
import random
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from benchmarks.fuzzing.readers import Reader, readers
from benchmarks.support import ROOT, report
from faultcap.errors import Refusal

HANG_SECONDS = 5


class Hang(BaseException):
    """Not an Exception, so that no reader can swallow it."""


def raise_hang(*_: object) -> None:
    raise Hang(f"more than {HANG_SECONDS} s of CPU")


def fault_in(reader: Reader, data: bytes) -> tuple[bool, BaseException | None]:
    """Whether the input was accepted, and what was raised that should not have been."""
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
    try:
        try:
            reader.read(data)
        except Refusal as refusal:
            refusal.detail.encode()  # A message that cannot be printed is a fault too.
            return False, None
    except (Exception, Hang) as error:
        return False, error
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return True, None


def place_of(error: BaseException) -> str:
    """The kind of error and the last line of our own code that it passed through."""
    frames = [(Path(frame.filename), frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    file, line = [(file, line) for file, line in frames if ROOT in file.parents and ".venv" not in file.parts][-1]
    return f"{type(error).__name__} at {file.relative_to(ROOT)}:{line}"


def for_cpu_seconds(seconds: float) -> Iterator[int]:
    deadline = time.process_time() + seconds
    return itertools.takewhile(lambda _: time.process_time() < deadline, itertools.count())


def fuzz(name: str, reader: Reader, cases: Iterator[int], seed: int, kept: Path) -> int:
    places: set[str] = set()
    tried = accepted = 0
    for case in cases:
        chance = random.Random(f"{seed} {name} {case}")
        data = reader.spoil(chance.choice(reader.samples), chance)
        was_accepted, fault = fault_in(reader, data)
        tried, accepted = tried + 1, accepted + was_accepted
        if fault and (place := place_of(fault)) not in places:
            places.add(place)
            (kept / f"{name}-{case}").write_bytes(data)
            print(f"  {name}, case {case}: {place}: {str(fault)[:150]!a}")
    print(f"{name}: {tried:,} inputs, {accepted:,} accepted, {len(places)} findings", flush=True)
    return len(places)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="CPU time in all")
    parser.add_argument("--quick", action="store_const", const=10, dest="seconds")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these readers alone")
    parser.add_argument("--case", type=int, help="this input alone")
    parser.add_argument("--samples", type=Path, help="a folder of more files for the importers")
    args = parser.parse_args()

    signal.signal(signal.SIGVTALRM, raise_hang)
    kept, findings = Path(tempfile.mkdtemp(prefix="faultcap-fuzz-")), 0
    with readers(args.samples) as known:
        if unknown := set(args.only or ()) - set(known):
            parser.error(f"no reader is called {', '.join(sorted(unknown))}. Choose from: {', '.join(known)}")
        chosen = {name: known[name] for name in args.only or known}
        for name, reader in chosen.items():
            for sample in reader.samples:
                reader.read(sample)  # Mutating a sample that is refused anyway would try nothing.
            cases = for_cpu_seconds(args.seconds / len(chosen)) if args.case is None else iter([args.case])
            findings += fuzz(name, reader, cases, args.seed, kept)
    with suppress(OSError):
        kept.rmdir()
    return 0 if report(f"Findings, kept in {kept}" if findings else "Findings", findings, at_most=0) else 1


if __name__ == "__main__":
    sys.exit(main())
