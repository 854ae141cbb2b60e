"""Variants in which a write reaches the target more than once, or only in part before it is sent again."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from faultcap.search.editing import read_instead
from faultcap.search.runs import Run
from faultcap.search.variants.variant import Baseline, Variant, answers, spliced, with_fault
from faultcap.search.writes import has_key, is_repeatable, is_write, same_resource
from faultcap.spec.recipe import Fault, Recipe, Request, Step, flatten

FURTHEST_REPEAT = 100
SIMULTANEOUS_SENDS = 3
TURNED_AWAY = (401, 403, 429)


def lost_acknowledgements(baseline: Baseline) -> Iterator[Variant]:
    for index, step, request in baseline.writes():
        retry_id = baseline.new_id(f"{step.id}_retry")
        for after in _moments_to_repeat(baseline, index, request):
            # The step's captures come from its retry, so that must precede whatever uses them.
            if after is not step and any(baseline.flow.feeds(step, each) for each in flatten([after])):
                break
            yield Variant(
                f"the answer to {step.id} is lost, and it is retried {_when(step, after)}",
                step.id,
                _ids(step, after),
                partial(_lose_and_retry, step_id=step.id, retry_id=retry_id, after_id=after.id),
                partial(_repeat_unseen, step_id=retry_id, watched=baseline.is_watched_after(after)),
            )


def simultaneous_sends(baseline: Baseline) -> Iterator[Variant]:
    for _, step, request in baseline.writes():
        if is_repeatable(request):
            twins = [baseline.new_id(f"{step.id}_twin{number}") for number in range(1, SIMULTANEOUS_SENDS)]
            group = baseline.new_id(f"{step.id}_together")
            yield Variant(
                f"{step.id} is sent {SIMULTANEOUS_SENDS} times at once",
                step.id,
                _ids(step),
                partial(_send_together, step_id=step.id, twins=twins, group=group, status=baseline.statuses[step.id]),
            )


def duplicate_deliveries(baseline: Baseline) -> Iterator[Variant]:
    for index, step, request in baseline.writes():
        for after in _moments_to_repeat(baseline, index, request):
            fault = Fault(kind="duplicate", at=step.id, after=None if after is step else after.id)
            yield Variant(
                f"{step.id} is delivered again {_when(step, after)}",
                step.id,
                _ids(step, after),
                partial(with_fault, fault=fault),
                partial(_repeat_unseen, step_id=step.id, watched=baseline.is_watched_after(after)),
            )


def disconnects(baseline: Baseline) -> Iterator[Variant]:
    """Any write may be retried here, key or none: a request that never arrived whole must have had no effect."""
    for _, step, _ in baseline.writes():
        size = baseline.body_sizes.get(step.id, 0)
        for sent in sorted({0, size // 2, size - 1}) if size else ():
            yield Variant(
                f"{step.id} is cut off after {sent} of {size} bytes, and retried",
                step.id,
                _ids(step),
                partial(_cut_and_retry, step_id=step.id, cut_id=baseline.new_id(f"{step.id}_cut"), sent=sent),
            )


def _moments_to_repeat(baseline: Baseline, index: int, request: Request) -> Iterator[Step]:
    """The write itself, then each later step after which repeating it should still change nothing."""
    if not is_repeatable(request):
        return
    step, *later = baseline.recipe.steps[index : index + FURTHEST_REPEAT + 1]
    yield step
    for after in later:
        others = [each.request for each in flatten([after]) if each.request and is_write(each.request)]
        # With no key, a late PUT or DELETE rightly undoes a newer write to the same thing.
        if not has_key(request) and any(same_resource(request, other) for other in others):
            return
        yield after


def _lose_and_retry(recipe: Recipe, step_id: str, retry_id: str, after_id: str) -> Recipe:
    step = next(each for each in recipe.steps if each.id == step_id)
    retry = Step(id=retry_id, retry_of=step_id, capture=step.capture, timeout=step.timeout)
    recipe = spliced(recipe, step_id, lambda first: [replace(first, capture={})])
    recipe = spliced(recipe, after_id, lambda after: [after, retry])
    # What was asserted of the first answer still holds of it, while a retry may rightly get 200 for a 201.
    recipe = read_instead(recipe, step_id, f"steps.{step_id}.lost")
    return with_fault(recipe, Fault(kind="lose_ack", at=step_id))


def _send_together(recipe: Recipe, step_id: str, twins: list[str], group: str, status: int) -> Recipe:
    def together(step: Step) -> list[Step]:
        first = replace(step, expect=None)
        return [Step(id=group, together=[first, *(replace(first, id=twin, capture={}) for twin in twins)])]

    # Any of them may win, so the assertions read the one that was answered as the lone request was.
    sent = ", ".join(f"steps.{each}" for each in (step_id, *twins))
    winner = f"[{sent}].filter(sent, sent.status == {status})[0]"
    return spliced(read_instead(recipe, step_id, winner), step_id, together)


def _cut_and_retry(recipe: Recipe, step_id: str, cut_id: str, sent: int) -> Recipe:
    def both(step: Step) -> list[Step]:
        cut = Step(id=cut_id, principal=step.principal, request=step.request)
        return [cut, replace(step, request=None, retry_of=cut_id, domains={})]

    return with_fault(spliced(recipe, step_id, both), Fault(kind="disconnect", at=cut_id, after_bytes=sent))


def _repeat_unseen(run: Run, step_id: str, watched: bool) -> str | None:
    if run.result.outcome != "passed":
        return None
    status = next((answer.status for answer in reversed(answers(run)) if answer.step == step_id), None)
    if status in TURNED_AWAY:
        return f"the repeat was turned away with {status}, before the target could have handled it twice"
    return None if watched else "the repeat got no 5xx, but no assertion reads anything that comes after it"


def _ids(*steps: Step) -> frozenset[str]:
    return frozenset(step.id for step in flatten(steps))


def _when(step: Step, after: Step) -> str:
    return "at once" if after is step else f"after {after.id}"
