from projects.access.tokens import actor_for_token


def test_token_create_makes_the_store_and_the_project(command, no_store):
    made = command("token", "create", "--project", "shop", "--role", "viewer")

    actor = actor_for_token(made.out.strip())
    assert (made.code, actor.project.slug, actor.role) == (0, "shop", "viewer")
    assert not any(made.out.strip().encode() in file.read_bytes() for file in no_store.rglob("*") if file.is_file())


def test_bad_usage_is_one_json_document(store, command):
    refused = command("token", "create", "--project", "shop", "--role", "king", "--json")

    assert (refused.code, refused.json["error"]) == (2, "bad_usage")
    assert "reporter" in refused.json["detail"]
