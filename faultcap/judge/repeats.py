"""What several runs of one recipe say together."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from faultcap.spec.result import EXIT_CODES, Gap, Outcome, Repeats, Result

Z_95 = 1.959964
PRECEDENCE = list(EXIT_CODES)


def wilson(failed: int, measured: int) -> tuple[float, float] | None:
    """The 95% Wilson interval of a failure rate, to two places."""
    if not measured:
        return None
    scale = measured + Z_95**2
    centre = (failed + Z_95**2 / 2) / scale
    spread = Z_95 * math.sqrt(failed * (measured - failed) / measured + Z_95**2 / 4) / scale
    low, high = round(abs(centre - spread), 2), round(centre + spread, 2)
    # Rounding must not turn "rare" into "never", however many runs there were.
    return min(low, 0.99), max(high, 0.01)


def tally(outcomes: Sequence[Outcome]) -> Repeats:
    failed = outcomes.count("assertion_failed")
    measured = failed + outcomes.count("passed")
    return Repeats(runs=len(outcomes), failed=failed, measured=measured, interval=wilson(failed, measured))


def deciding(results: Sequence[Result]) -> int:
    """The index of the run that decides. One failure does, so that it is never outvoted."""
    ranks = [-1 if run.outcome == "assertion_failed" else PRECEDENCE.index(run.outcome) for run in results]
    return ranks.index(min(ranks))


def combine(results: Sequence[Result]) -> Result:
    """The deciding run's result, with the tally of all runs and a gap for each other way in which a run ended."""
    decider = results[deciding(results)]
    others: dict[Outcome, Gap] = {}
    for number, run in enumerate(results, 1):
        if run.outcome not in (decider.outcome, "passed"):
            others.setdefault(run.outcome, Gap(outcome=run.outcome, reason=f"run {number}: {run.reason}"))
    return replace(decider, repeats=tally([run.outcome for run in results]), gaps=[*decider.gaps, *others.values()])
