"""What to do about a run that neither passed nor failed an assertion."""

from faultcap.spec.result import Result

BY_OUTCOME = {
    "provisioning_failed": "Put right that build or the recipe's set-up.",
    "policy_blocked": "Declare that dependency in the target, or give it a mode that can answer.",
    "capture_incomplete": "Supply what is missing.",
    "measurement_failed": "Run the recipe on that build, and put right what could not be measured.",
}


def remedy(result: Result) -> str:
    if tools := sorted({each.tool for each in result.requirements}):
        return (
            f"Add a fixture for {' and '.join(tools)}: run the recipe on that build to see the call. "
            "In a store, give it the project's scope, since one for a single replay answers no other run."
        )
    return BY_OUTCOME.get(result.outcome, "")
