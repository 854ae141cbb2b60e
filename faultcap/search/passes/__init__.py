"""The passes, in the order in which they are tried: those that remove most for a run come first."""

from faultcap.search.passes import fields, steps, texts
from faultcap.search.passes.parts import Pass

WHOLE_STEPS = (
    Pass("trailing_steps", steps.trailing_steps, first_round_only=True),
    Pass("reading_steps", steps.reading_steps, first_round_only=True),
    Pass("steps", steps.steps),
    # After the steps, so that every candidate until now has run on one base.
    Pass("setup_steps", steps.setup_steps),
    Pass("steps_on_one_path", steps.steps_on_one_path),
    Pass("faults", steps.faults),
    Pass("clock", steps.clock, first_round_only=True),
    Pass("merged_principals", steps.merged_principals, changes_meaning=True),
    Pass("principals", steps.principals),
)
INSIDE_STEPS = (
    Pass("headers", fields.headers, first_round_only=True),
    Pass("headers_of_one_step", fields.headers_of_one_step),
    Pass("query_fields", fields.query_fields),
    Pass("json_fields", fields.json_fields),
    Pass("form_fields", fields.form_fields),
    Pass("xml_elements", texts.xml_elements),
    Pass("xml_attributes", texts.xml_attributes),
    Pass("text_lines", texts.text_lines),
    Pass("text_words", texts.text_words),
    Pass("captures", steps.captures),
)
PASSES = (*WHOLE_STEPS, *INSIDE_STEPS)
