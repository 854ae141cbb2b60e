"""`sign_in ID` prints a session, `fill PAGES` makes an invented past, and `first` one user and one page."""

import json
import secrets
import sys

import django

django.setup()
from django.contrib.auth.models import Group, User  # noqa: E402
from django.db import connection  # noqa: E402
from django.test import Client  # noqa: E402
from django.utils import timezone  # noqa: E402
from wagtail.models import Page  # noqa: E402

NAMES = ["Anouk Berggren", "Dmitri Falconer", "Halcyon Iturbe", "Jessamy Kowalczyk", "Lysander Montague"]
OLD_ISSUES = """
insert into wagtailcore_page (path, depth, numchild, title, draft_title, slug, url_path, seo_title, search_description,
    live, has_unpublished_changes, show_in_menus, expired, locked, content_type_id, locale_id, translation_key)
select %s || lpad(n::text, 8, '0'), 5, 0, 'Issue ' || n, 'Issue ' || n, 'issue-' || n, '/issue-' || n || '/', '', '',
    false, false, false, false, false, %s, 1, gen_random_uuid()
from generate_series(1, %s) n
"""


def sign_in(user_id):
    browser, token = Client(), secrets.token_hex(16)
    browser.force_login(User.objects.get(pk=user_id))
    cookies = {"sessionid": browser.session.session_key, "csrftoken": token}
    print(json.dumps({"cookies": cookies, "captures": {"csrf": token}}))


def first():
    User.objects.create_superuser("chief")
    Page.objects.get(depth=2).add_child(instance=Page(title="Editorial", slug="editorial"))
    print("{}")


def fill(old_pages):
    """User 3 has locked two articles, and a script, not a user, published the 65th."""
    staff = []
    for number in range(40):
        given, family = NAMES[number % len(NAMES)].split()
        login = f"{given}.{family}{number}".lower()
        details = {"first_name": given, "last_name": family, "email": f"{login}@magazine-post.test"}
        staff.append(User.objects.create(username=login, password=f"md5$salt${secrets.token_hex(16)}", **details))
        staff[-1].groups.add(Group.objects.get(name="Moderators"))
    home = Page.objects.get(depth=2)
    for number in range(1, 91):
        writer = staff[number % len(staff)]
        page = home.add_child(
            instance=Page(title=f"By {writer.get_full_name()}", slug=f"article-{number}", owner=writer)
        )
        page.save_revision(user=writer).publish(user=None if number == 65 else writer)
        if number in (8, 9, 30):
            holder = staff[2 if number < 10 else 3]
            Page.objects.filter(pk=page.pk).update(locked=True, locked_by=holder, locked_at=timezone.now())
    shelf = home.add_child(instance=Page(title="Old issues", slug="old", live=False))
    with connection.cursor() as cursor:
        cursor.execute(OLD_ISSUES, [shelf.path, shelf.content_type_id, int(old_pages)])
        cursor.execute("analyze")


{"sign_in": sign_in, "first": first, "fill": fill}[sys.argv[1]](*sys.argv[2:])
