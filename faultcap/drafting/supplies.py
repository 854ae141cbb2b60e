"""Supplies what no answer in the recording gave: fresh secrets, a seed's captures, or else an entry under `needs`."""

import re

from faultcap.drafting.calls import Call
from faultcap.drafting.notes import Notes
from faultcap.drafting.principals import SIGN_IN_PATH, login_name
from faultcap.drafting.words import Names, thing_at, things_in
from faultcap.errors import Refusal
from faultcap.spec.common import CSRF
from faultcap.spec.files.documents import suggest
from faultcap.spec.placeholders import fresh_names, names_in
from faultcap.spec.recipe import Need, flatten
from faultcap.spec.rules.seeds import arguments_in
from faultcap.spec.target import Target

SIGN_IN_SEED = re.compile(r"(?:sign|log)[_-]?in", re.I)


class Supplies:
    def __init__(
        self, target: Target | None, seed: str | None, names: Names, notes: Notes, *, on_real_data: bool
    ) -> None:
        self.on_real_data = on_real_data
        seeds = target.seeds if target else {}
        if target and seed and seed not in seeds:
            raise Refusal(f"The target has no seed {seed!r}. {suggest(seed, seeds)}", code="unknown_seed")
        self.seed = seed or next((name for name in seeds if len(seeds) == 1 or SIGN_IN_SEED.fullmatch(name)), None)
        self.needs: list[Need] = []
        self.seeded: dict[str | None, None] = {}
        """The principals for whom the seed runs, in order."""
        self._steps = seeds[self.seed].steps if self.seed in seeds and self.seed else []
        self.seed_has_steps = bool(self._steps)
        self.seed_arguments = sorted(arguments_in(seeds.get(self.seed or "")))
        self.seed_chooses_its_user = bool(self.seed_arguments) or "principal" in names_in(seeds.get(self.seed or ""))
        self._unused = [name for step in flatten(self._steps) for name in step.capture]
        self._dependencies = list(target.dependencies) if target else []
        self._names = names
        self._fresh = names.apart(*fresh_names(target))
        self._notes = notes

    def fresh(self, name: str, call: Call) -> str:
        placeholder = f"${{fresh.{self._fresh.new(name, 'secret')}}}"
        self._notes.guess(f"A secret that the client chose in {call.id} became {placeholder}.")
        return placeholder

    def password(self, call: Call) -> str:
        if (call.header("authorization") or SIGN_IN_PATH.search(thing_at(call.path))) and not call.refused:
            self._notes.warn(
                f"{call.id} signs in with a password that the recording never set, so it gets a fresh one. "
                "If the target checks it, make the account in setup first."
            )
        return self.fresh(f"{call.principal or login_name(call) or thing_at(call.path)}_password", call)

    def missing(self, name: str, what: str, call: Call, *, is_credential: bool = False) -> str:
        """A value from before the recording began."""
        captured = self._captured_by_seed(name)
        if captured or (self.seed and not self._steps):
            # One seed serves every report, so its CSRF token cannot go by each form's name for it.
            name = captured or ("csrf" if self.on_real_data and CSRF.search(name) else self._names.new(name, "id"))
            self.run_seed(call.principal)
            self._notes.guess(
                f"{call.id} uses {what} that the recording never made. The seed {self.seed} must capture {name}"
                + (", or print the header that carries it." if is_credential else ".")
            )
            return f"${{{name}}}"
        return self.need(
            name, f"{call.id} uses {what} that the recording never made. Make it in setup, or with a seed."
        )

    def short_id(self, name: str) -> str | None:
        """A small number may as well name a row that the target starts with, so only a seed's own word counts."""
        captured = next((own for own in self._unused if things_in(own) & things_in(name)), None)
        return f"${{{captured}}}" if captured and self.seeded else None

    def need(self, name: str, reason: str) -> str:
        self.needs.append(Need(name=self._names.new(name, "value"), reason=reason))
        return f"${{{self.needs[-1].name}}}"

    def run_seed(self, principal: str | None) -> None:
        self.seeded[principal] = None

    def destination(self, marker: str, name: str, call: Call) -> str:
        fitting = [own for own in self._dependencies if things_in(own) & (things_in(name) | {"hook", "webhook"})]
        if len(fitting or self._dependencies) != 1:
            self._notes.warn(
                f"{call.id} gives a webhook's address, which was removed. Write ${{dependencies.NAME}} there."
            )
            return marker
        [dependency] = fitting or self._dependencies
        self._notes.guess(f"The webhook in {call.id} now points at the dependency {dependency}.")
        return f"${{dependencies.{dependency}}}"

    def _captured_by_seed(self, name: str) -> str | None:
        wanted = things_in(name)
        fitting = [own for own in self._unused if things_in(own) & wanted and ("csrf" in own) == ("csrf" in name)]
        if not fitting:
            return None
        best = max(fitting, key=lambda own: len(things_in(own) & wanted))
        self._unused.remove(best)
        return best
