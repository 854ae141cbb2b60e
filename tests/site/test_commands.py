import subprocess
import sys

from django.core.management import call_command

from projects.actors.tokens import actor_for_token


def test_token_create_makes_the_store_and_the_project(command, no_store):
    made = command("token", "create", "--project", "shop", "--role", "viewer")

    actor = actor_for_token(made.out.strip())
    assert (made.code, actor.project.slug, actor.role) == (0, "shop", "viewer")
    assert not any(made.out.strip().encode() in file.read_bytes() for file in no_store.rglob("*") if file.is_file())


def test_bad_usage_is_one_json_document(store, command):
    refused = command("token", "create", "--project", "shop", "--role", "king", "--json")

    assert (refused.code, refused.json["error"]) == (2, "bad_usage")
    assert "reporter" in refused.json["detail"]


def test_a_command_that_needs_a_store_makes_none(command, no_store):
    refused = command("webhook", "remove", "1", "--project", "shop", "--json")

    assert (refused.code, refused.json["error"], no_store.exists()) == (2, "no_store", False)


def test_the_help_lists_the_stores_commands_without_importing_django():
    script = "import sys; from faultcap_site.entry import main; main(); assert 'django' not in sys.modules"

    shown = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, text=True, check=True)

    assert "Serve the pages and the API" in shown.stdout


def test_the_migrations_describe_todays_models(store):
    """A new store is made from the models, and an old one is brought up to them by the migrations."""
    call_command("makemigrations", check=True, dry_run=True, verbosity=0)
