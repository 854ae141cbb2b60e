"""Which faults may be placed where."""

from faultcap.spec.problem import Location, Problem
from faultcap.spec.recipe import (
    At,
    AtDatabase,
    AtDependency,
    AtStep,
    Fault,
    Recipe,
    Step,
    flatten,
)
from faultcap.spec.rules.checks import (
    Problems,
    check_call_pattern,
    check_cel,
    check_final_status,
    check_known,
    check_one_of,
)
from faultcap.spec.target import Target

# For each kind of fault: the keys that it needs, and those that it may have.
_FAULT_KEYS: dict[str, tuple[set[str], set[str]]] = {
    "drop_request": (set(), {"for"}),
    "lose_ack": (set(), {"for", "confirm"}),
    "disconnect": ({"after_bytes"}, set()),
    "delay": ({"for"}, set()),
    "duplicate": (set(), {"after"}),
    "error": ({"status"}, set()),
    "crash": (set(), {"service"}),
}
_AT_A_DATABASE: dict[str, tuple[set[str], set[str]]] = {
    "drop_request": (set(), {"for"}),
    "lose_ack": (set(), {"for"}),
    "delay": ({"for"}, set()),
    "error": ({"code"}, set()),
}


def check_faults(recipe: Recipe, target: Target | None) -> Problems:
    steps = {step.id: step for step in (*recipe.steps, *flatten(recipe.steps))}
    position = {member.id: index for index, step in enumerate(recipe.steps) for member in (step, *step.together)}
    endings: set[str] = set()
    for index, fault in enumerate(recipe.faults):
        at = ("faults", index)
        if isinstance(fault.at, At):
            yield from _written_place(fault.at, (*at, "at"))
        yield from _keys(fault, at)
        yield from check_cel(fault.confirm, (*at, "confirm"))
        if target:
            servers = [name for name, database in target.databases.items() if database.has_server]
            yield from check_known(fault.service, [*target.services, *servers], "service", (*at, "service"))
        match place := fault.place:
            case AtDependency():
                yield from _at_dependency(fault, place, target, at)
            case AtDatabase():
                yield from check_known(place.step, steps, "step (outside the set-up)", (*at, "at", "step"))
                yield from _at_database(place, recipe, target, (*at, "at"))
            case AtStep():
                yield from _at_step(fault, place.step, steps, position, at)
                if fault.kind in ("drop_request", "lose_ack", "disconnect"):
                    if place.step in endings:
                        yield Problem(at, f"another fault already ends the request of step {place.step}. Keep one.")
                    endings.add(place.step)


def _written_place(written: At, at: Location) -> Problems:
    yield from check_one_of(written, ("dependency", "database"), at)
    for key in ("path",) if written.database else ("step", "statement", "table"):
        if getattr(written, key) is not None:
            yield Problem((*at, key), f"{key} means nothing at a {'database' if written.database else 'dependency'}.")
    if written.database and not written.statement:
        yield Problem(at, "say which `statement`: read, write or commit.")


def _at_dependency(fault: Fault, place: AtDependency, target: Target | None, at: Location) -> Problems:
    yield from check_call_pattern(place.path, (*at, "at", "path"))
    yield from check_final_status(fault.status, (*at, "status"))
    if target:
        yield from check_known(place.dependency, target.dependencies, "dependency", (*at, "at"))
    if fault.kind == "crash" or fault.after or fault.confirm:
        yield Problem((*at, "at"), "crash, after and confirm need a step's id here, not a dependency.")


def _at_database(place: AtDatabase, recipe: Recipe, target: Target | None, at: Location) -> Problems:
    if target:
        yield from check_known(place.database, target.databases, "database", at)
        if place.database in target.databases and not target.databases[place.database].has_server:
            yield Problem(at, "SQLite has no tap, so no fault can be placed at its statements.")
    for group in recipe.steps:
        unattributed = [group.id] if group.interleave else [group.id, *(member.id for member in group.together)]
        if group.together and place.step in unattributed:
            advice = "Name one of its requests." if group.interleave else "Leave `step` out, or interleave them."
            yield Problem(
                (*at, "step"), f"no statement is known to be that of {place.step}, where requests overlap. {advice}"
            )


def _at_step(fault: Fault, step: str, steps: dict[str, Step], position: dict[str, int], at: Location) -> Problems:
    yield from check_known(step, steps, "step (outside the set-up)", (*at, "at"))
    yield from check_known(fault.after, steps, "step (outside the set-up)", (*at, "after"))
    if step not in steps:
        return
    if fault.kind == "error":
        yield Problem(
            (*at, "at"), "only a dependency or a database can be made to answer an error. Write {dependency: NAME}."
        )
    if fault.kind != "crash" and steps[step].kind not in ("request", "retry_of"):
        yield Problem((*at, "at"), f"{fault.kind} applies to a request, and step {step} sends none itself.")
    if position.get(fault.after or step, 0) < position[step]:
        yield Problem((*at, "after"), f"after must name a step that is later than {step}.")


def _keys(fault: Fault, at: Location) -> Problems:
    kinds = _AT_A_DATABASE if isinstance(fault.place, AtDatabase) else _FAULT_KEYS
    if fault.kind not in kinds:
        yield Problem((*at, "kind"), f"a fault at a database is one of: {', '.join(kinds)}.")
        return
    needed, allowed = kinds[fault.kind]
    keys = zip(fault.__struct_encode_fields__[2:], fault.__struct_fields__[2:], strict=True)
    given = {key for key, field in keys if getattr(fault, field) is not None}
    for key in needed - given:
        yield Problem(at, f"a {fault.kind} fault needs {key!r}. Add it.")
    for key in sorted(given - needed - allowed):
        yield Problem((*at, key), f"{key!r} means nothing to a {fault.kind} fault. Remove it.")
