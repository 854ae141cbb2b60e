import pytest

from tests.support.engine import EXAMPLES, cli

KINTO = EXAMPLES / "kinto"


@pytest.mark.thirdparty
@pytest.mark.timeout(1200)
def test_under_a_learnt_policy_the_fix_shows_as_the_500_and_ids_and_times_do_not(tmp_path):
    recipe, policy = tmp_path / "recipe.yaml", tmp_path / "policy.yaml"
    assert cli("draft", KINTO / "recording.har", "--out", recipe).returncode == 0
    compare = "compare", recipe, "--target", KINTO / "target.yaml", "--baseline", "buggy", "--json"

    learnt = cli(*compare, "--learn", policy, "--steady", 2)
    fixed = cli(*compare, "--candidate", "fixed", "--policy", policy)

    assert (learnt.returncode, learnt.json["learning"]["unexplained"]) == (0, [])
    assert (fixed.returncode, fixed.json["summary"]) == (1, "drift, baseline failed, candidate passed")
    fields = [field for row in fixed.json["perScopeDiffs"][0]["differences"] for field in row["fields"]]
    assert {"path": "$.status", "a": 500, "b": 200} in fields
    assert {"path": "$.json.project_version", "a": "19.4.0", "b": "19.5.0"} in fields
    assert not [field for field in fields if field["path"].startswith(("$.json.data.id", "$.json.data.last_modified"))]
