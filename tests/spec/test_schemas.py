import json

import jsonschema
import pytest

from faultcap.cli.commands.schema import TYPES, schema_of
from faultcap.spec.files import documents
from tests.support.engine import EXAMPLES, ROOT


def published(kind):
    return json.loads((ROOT / "docs" / "schemas" / f"{kind}.json").read_text())


@pytest.mark.parametrize("kind", TYPES)
def test_the_published_schema_is_current(kind):
    assert published(kind) == json.loads(json.dumps(schema_of(kind))), "Run `make schemas`."


@pytest.mark.parametrize("kind", ["target", "recipe"])
def test_the_examples_fit_their_schema_and_a_misspelt_key_does_not(kind):
    examples = [documents.load(path, dict) for path in EXAMPLES.glob(f"*/{kind}.yaml")]
    validator = jsonschema.Draft202012Validator(published(kind))
    for example in examples:
        validator.validate(example)
    assert not validator.is_valid({**examples[0], "fromat": 1})
