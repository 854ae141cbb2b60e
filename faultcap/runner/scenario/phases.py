"""The order of a scenario: set-up, steps, settling and the last reading of the probes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from faultcap.runner.recorder import RUN
from faultcap.runner.scenario.checks import Checks
from faultcap.runner.scenario.context import Break, Context
from faultcap.runner.scenario.delivery import Sender
from faultcap.runner.scenario.reaching import check_reached
from faultcap.runner.scenario.steps import Player
from faultcap.runner.state.bases import Session
from faultcap.runner.workspace.system import System
from faultcap.runner.workspace.workspace import RunContext
from faultcap.spec.common import seconds
from faultcap.spec.journal import ClockSet, GapFound, PhaseStarted, ScenarioBroke
from faultcap.spec.recipe import Recipe, cel_in, reads_log
from faultcap.spec.target import Target

DEFAULT_SETTLE = "100ms"


class Scenario:
    def __init__(self, recipe: Recipe, target: Target, system: System, run: RunContext, session: Session) -> None:
        self._context = Context(recipe, target, system, run.recorder, run.activity, session, run.stall)
        self._checks = Checks(self._context)
        self._sender = Sender(self._context, self._checks)

    def set_up(self) -> bool:
        """Whether the set-up worked. If not, the journal says why."""
        context = self._context
        phase = self._begin("setup")
        try:
            with self._player(strict=True) as player:
                player.play(context.recipe.setup, phase)
                if context.recipe.setup or context.target.idle:
                    self._settle(player, phase)
        except Break as error:
            context.system.collect()
            context.recorder.add(
                GapFound(outcome="provisioning_failed", reason=f"the set-up failed: {error}"), context.activity.cause
            )
            return False
        return True

    def play(self) -> None:
        context = self._context
        context.system.collect()
        context.system.arm(context.recipe.faults)
        phase = self._begin("steps")
        try:
            if context.recipe.has_a_clock:
                context.recorder.add(ClockSet(now=context.system.now().isoformat(timespec="seconds")), phase)
            self._require_one_clock()
            self._read_probes(self._safe_to_read_first(), "before", phase)
            with self._player(strict=False) as player:
                player.play(context.recipe.steps, phase)
                if self._sender.report_unfired("its step sent no request"):
                    raise Break("a fault did not fire, as its step sent no request")
                phase = self._begin("settle")
                last_answer = time.monotonic()
                self._settle(player, phase)
            self._read_probes(list(context.target.probes), "after", phase)
            for name in context.target.databases:
                context.recorder.add(context.system.databases.changes(name), phase)
            self._require_one_clock()
            self._watch_for_an_exit(last_answer)
            for delivery in player.guarded.values():
                check_reached(context, delivery)
        except Break as error:
            context.system.collect()
            broke = context.recorder.add(ScenarioBroke(reason=error.reason, step=error.step), context.activity.cause)
            context.activity.began(broke.seq)
            self._sender.report_unfired("the scenario broke before it")
        context.system.collect()

    def _require_one_clock(self) -> None:
        if self._context.recipe.has_a_clock and (reason := self._context.system.why_clock_is_unmeasured()):
            raise Break(reason)

    def _watch_for_an_exit(self, last_answer: float) -> None:
        """A target may die just after it has answered. Settling and reading the probes count towards this wait."""
        context = self._context
        quiet = seconds(context.recipe.settle or context.target.settle or DEFAULT_SETTLE)
        if (left := last_answer + quiet - time.monotonic()) > 0:
            context.sleep(left)

    def _begin(self, phase: Literal["setup", "steps", "settle"]) -> int:
        seq = self._context.recorder.add(PhaseStarted(phase=phase), RUN).seq
        if phase != "settle":  # What arrives while the run settles follows from its last request.
            self._context.activity.began(seq)
        return seq

    @contextmanager
    def _player(self, *, strict: bool) -> Iterator[Player]:
        player = Player(self._context, self._checks, self._sender, strict=strict)
        try:
            yield player
        except BaseException:
            self._close(player)
            self._context.over.set()
            raise
        self._close(player)

    @staticmethod
    def _close(player: Player) -> None:
        for stream in player.streams:
            stream.close()

    def _safe_to_read_first(self) -> list[str]:
        """A probe that is traffic can hide a bug, so it is read before the steps only if the recipe asks."""
        asked = {name for each in cel_in(self._context.recipe) for name in self._checks.probes_in(each, "before")}
        return [name for name, probe in self._context.target.probes.items() if name in asked or not probe.is_traffic]

    def _read_probes(self, names: list[str], moment: Literal["before", "after"], cause: int) -> None:
        for name in sorted(names, key=lambda name: self._context.target.probes[name].is_traffic):
            event = self._checks.read_probe(name, moment)
            self._context.recorder.add(event, cause)

    def _settle(self, player: Player, cause: int) -> None:
        target = self._context.target
        deadline = time.monotonic() + seconds(target.idle_within)
        if not target.idle:
            self._wait_for_quiet(player, deadline)
            return
        # Idle is asked again after the quiet spell, since a call or a message in it may have queued more work.
        for _ in self._context.attempts(seconds(target.idle_within)):
            if (check := self._checks.evaluate(target.idle)).held:
                self._wait_for_quiet(player, deadline)
                if (check := self._checks.evaluate(target.idle)).held:
                    break
        self._checks.journal(check, "idle", cause)
        if not check.held:
            raise Break(f"the target was not idle within {target.idle_within}: {check.detail}")

    def _wait_for_quiet(self, player: Player, deadline: float) -> None:
        context = self._context
        given = context.recipe.settle or context.target.settle
        # A server may write its traceback just after it has answered.
        if (
            given is None
            and not player.streams
            and context.system.quiet_for() is None
            and not reads_log(context.recipe)
        ):
            return
        needed = seconds(given or DEFAULT_SETTLE)
        began = time.monotonic()
        while True:
            now = time.monotonic()
            spells = [
                now - began,
                context.system.quiet_for(),
                *(now - stream.last_message for stream in player.streams),
            ]
            quiet = min(spell for spell in spells if spell is not None)
            if quiet >= needed:
                return
            if now > max(deadline, began) + needed:
                raise Break(f"streams, dependencies or databases were still busy after {context.target.idle_within}")
            context.sleep(max(needed - quiet, 0.005))
