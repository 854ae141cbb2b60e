"""Run every regression case on a candidate. Exits 0 only if there are cases and none blocks."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from faultcap.errors import Refusal
from faultcap.terminal import print_json, progress, say

if TYPE_CHECKING:
    from faultcap.gate.cases import Case
    from faultcap.gate.rules import CaseResult, GateResult
    from faultcap.spec.result import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from faultcap.gate.server import add_token_argument

    parser.add_argument("folder", nargs="?", type=Path, metavar="DIR", help="a folder of cases, with its cases.lock")
    parser.add_argument("--server", metavar="URL", help="take the cases from this Faultcap server instead")
    add_token_argument(parser)
    parser.add_argument("--target", type=Path, required=True, metavar="FILE", help="the target file")
    parser.add_argument("--build", required=True, metavar="NAME", help="the candidate")
    parser.add_argument(
        "--locked", type=Path, metavar="FILE", help="the lock to hold DIR to, such as the base branch's"
    )
    parser.add_argument("--report", metavar="URL", help="with DIR, send the results to this server, as --server does")
    parser.add_argument("--commit", metavar="SHA", help="for the server's history; by default the build's or CI's")
    parser.add_argument("--link", metavar="URL", help="for the server's history; by default CI's own job")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="how many cases run at a time (1)")
    parser.add_argument(
        "--case", action="append", default=[], metavar="NAME", help="run only this case, which is not the whole gate"
    )
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write the results as JUnit XML")


def main(args: argparse.Namespace) -> int:
    from faultcap.cli.outputs import reserve
    from faultcap.cli.report import announce
    from faultcap.gate.folder import chosen
    from faultcap.gate.reporting import origin_of, report
    from faultcap.gate.rules import gate_result
    from faultcap.gate.running import run_cases
    from faultcap.runner.runner import Runner
    from faultcap.spec.loading import load_target

    if bool(args.folder) == bool(args.server) or (args.locked and args.server):
        raise Refusal("Give either a folder of cases, with or without --locked, or --server URL.", code="bad_usage")
    if args.jobs < 1:
        raise Refusal("--jobs takes a number from 1 up.", code="bad_usage")
    case_files = [*args.folder.glob("*.lock"), *args.folder.glob("*/*.yaml")] if args.folder else []
    junit_file = reserve(args.junit, (args.target, args.locked, *case_files), clear=True)
    target_file = load_target(args.target)
    address = args.report or args.server
    origin = origin_of(target_file, args.build, args.commit, args.link) if address else None
    with Runner(target_file, args.build) as runner:
        every = _cases(args, target_file.target.name)
        cases = chosen(every, args.case)
        results = run_cases(cases, runner, lambda case: _show(case, args.json), args.jobs)
    if origin and results:
        progress(report(address, args.token, origin, target_file.target.name, cases, results))
    gate = gate_result(results, args.build, len(every) - len(cases))
    code = 0 if gate.passed else 1
    if junit_file:
        junit_file.write_bytes(_junit(gate))
    if args.json:
        print_json(gate)
    else:
        proofs = [case.proof for case in results]
        doubts = "".join(f"; {proofs.count(state)} {state}" for state in ("unproved", "approved") if state in proofs)
        word = "red" if code else "partly run" if gate.left_out else "green"
        announce(word, code, f" on {gate.build}: {gate.summary}{doubts}")
    return code


def _cases(args: argparse.Namespace, target: str) -> "list[Case]":
    from faultcap.gate import folder, server

    if args.folder:
        return folder.read_cases(args.folder, args.locked)
    corpus = server.fetch(args.server, args.token, target, progress)
    if corpus.of_other_targets:
        progress(f"Not gated here: {corpus.of_other_targets} of the project's cases, whose target is not {target}")
    return corpus.cases


def _show(case: "CaseResult", as_json: bool) -> None:
    from faultcap.terminal import one_line

    write = progress if as_json else say
    reason = f": {case.reason}" if case.blocks or case.status == "open" else ""
    write(one_line(f"{'!' if case.blocks else ' '} {case.status.replace('_', ' '):<13}{case.name}{reason}", 600))
    if case.proof_note and case.proof_note not in reason:
        write(
            one_line(f"  {'warning' if case.proof == 'proved' else case.proof:<13}{case.name}: {case.proof_note}", 600)
        )
    if case.warning:
        write(f"  warning      {case.name}: {case.warning}")


def _junit(gate: "GateResult") -> bytes:
    from faultcap.cli.junit import junit
    from faultcap.gate.rules import not_run
    from faultcap.spec.result import Gap

    def blocked(reason: str) -> "Result":
        return not_run(Gap(outcome="measurement_failed", reason=reason), gate.build)

    suites = [] if gate.cases else [("gate", blocked(gate.summary))]
    for case in gate.cases:
        name = f"{case.name} (open)" if case.status == "open" else case.name
        name += f" ({case.proof})" if case.proof in ("unproved", "approved") else ""
        suites.append((name, case.result))
        suites += [(f"{name} (minimized)", case.minimized)] if case.minimized else []
        suites += [(f"{name} (mark)", blocked(case.reason))] if case.blocks and case.status == "passed" else []
    return junit(suites)
