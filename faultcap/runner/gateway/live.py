"""Calls that really leave the workspace, to a dependency's declared `url` and nowhere else."""

import re
import threading
from urllib.parse import unquote

import msgspec

from faultcap import seam
from faultcap.runner.gateway.answers import Intent, Intents
from faultcap.runner.gateway.calls import Answer, Blocked, Call, Unanswered
from faultcap.runner.gateway.matching import Question, differences
from faultcap.runner.gateway.upstream import Upstream
from faultcap.spec.target import Dependency

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
METHOD_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")


class Live:
    """One attempt's live calls. A write is sent once for all the attempts and repetitions of a run."""

    def __init__(self, intents: Intents) -> None:
        self.upstream = Upstream()
        self._intents = intents
        self._reached: set[str] = set()
        self._lock = threading.Lock()

    def require_allowed(self, call: Call, dependency: Dependency, approver: str | None) -> None:
        if dependency.mode == "live_readonly" and not _is_safe(call):
            raise Blocked(
                f"{call} is a write, and live_readonly allows only {', '.join(SAFE_METHODS)}. "
                "Supply a fixture for it, or use live_explicit with an approval."
            )
        if dependency.mode == "live_explicit" and not approver:
            raise Blocked(f"{call} would go live, and nobody has approved {call.dependency} for this run.")
        if ".." in re.split(r"[/\\;]", unquote(call.path)):
            raise Blocked(f"{call} leads out of the dependency's declared url.")

    def answer(
        self, call: Call, question: Question, approver: str | None, *, astray: bool
    ) -> tuple[Answer, dict[str, str]]:
        """The answer and its evidence. `astray` says that the run has already been given an answer that is not real."""
        dependency = question.dependency
        evidence = {"fetched_at": seam.now().isoformat(timespec="seconds")}
        if approver:
            evidence["approved_by"] = approver
        if dependency.mode == "live_readonly" or (dependency.effect != "write" and _is_safe(call)):
            return self.upstream.send(call, dependency, is_read=True), evidence

        intent = Intent(
            tool=question.tool,
            args=question.args,
            args_hash=question.args_hash,
            occurrence=question.occurrence,
            in_setup=question.in_setup,
            evidence=evidence,
        )
        earlier = self._claim(call, intent, astray=astray)
        if earlier is None:
            answer = self.upstream.send(call, dependency, is_read=False)
            self._intents.finish(msgspec.structs.replace(intent, answer=answer))
            return answer, evidence
        if earlier.answer is None:
            raise Unanswered(
                f"The live write {call} was begun earlier in this run and its answer never came. It is not sent "
                "again: find out what the dependency did, and supply that as a fixture."
            )
        return earlier.answer, earlier.evidence

    def _claim(self, call: Call, intent: Intent, *, astray: bool) -> Intent | None:
        """The same write as made earlier, or None once this attempt holds the right to send it."""
        with self._lock:
            made = {earlier.key: earlier for earlier in self._intents.made(intent.tool)}
            self._reached.add(intent.key)
            if intent.key in made:
                return made[intent.key]
            if astray:
                raise Unanswered(f"The live write {call} was not sent, since an earlier call had no answer.")
            # An id or a time that is new in every attempt would otherwise make the same write look like another.
            for earlier in made.values():
                if earlier.key not in self._reached and earlier.in_setup == intent.in_setup:
                    fields = ", ".join(found.field for found in differences(earlier.args, intent.args))
                    raise Unanswered(
                        f"The live write {call} was not sent: this run has already made one that differs in "
                        f"{fields or 'occurrence'}. If that is new in every run, list it under `volatile`."
                    )
            return None if self._intents.begin(intent) else intent


def _is_safe(call: Call) -> bool:
    claimed = [value for name in METHOD_OVERRIDES for value in call.headers.get(name, [])]
    return all(method.upper() in SAFE_METHODS for method in (call.method, *claimed, *call.query.get("_method", [])))
