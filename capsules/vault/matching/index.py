"""Finding sealed objects by word or by subject, through keyed hashes that are deleted with their key."""

import hashlib
import itertools
import re
from collections.abc import Iterable
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from capsules.vault import lock
from capsules.vault.keystore.keys import derive, store_secret
from capsules.vault.lineage import batches
from capsules.vault.matching.subjects import WORD, fold
from capsules.vault.models import DataKey, Edge, Sealed, Term
from projects.models import Project

MOST_WORDS = 200
MOST_QUERY_WORDS = 12
START_OF_ID = re.compile(r"(?:[a-z]+[ -]|#)??([0-9a-f][0-9a-f-]{3,35})")
SUBJECT = 1
"""The bit that tells a subject's term from a word's."""


def word_terms(secret: bytes, project_id: UUID, kind: str, text: str, most: int = MOST_WORDS) -> list[int]:
    key = derive(secret, f"search/{kind}", project_id)
    words = itertools.islice(dict.fromkeys(WORD.findall(fold(text))), most)
    digests = (hashlib.blake2b(word.encode(), key=key, digest_size=8).digest() for word in words)
    return [int.from_bytes(digest, signed=True) & ~SUBJECT for digest in digests]


def subject_term(digest: str) -> int:
    return int.from_bytes(bytes.fromhex(digest)[:8], signed=True) | SUBJECT


def search(project: Project, kind: str, query: str, limit: int = 1000) -> list[UUID]:
    """The newest objects that were sealed with every word of the query."""
    terms = word_terms(store_secret(), project.pk, kind, query, MOST_QUERY_WORDS)
    if not terms:
        return []
    # Walking the rarest word's entries keeps a search for "error 7f3a" as cheap as one for "7f3a".
    if len(terms) > 1:
        terms.sort(key=lambda term: Term.objects.filter(digest=term).values("serial")[: 10 * limit].count())
    matches = Term.objects.filter(digest=terms[0])
    for term in terms[1:]:
        matches = matches.filter(Exists(Term.objects.filter(digest=term, serial=OuterRef("serial"))))
    newest = matches.order_by("-serial").values("serial")[:limit]
    return list(DataKey.objects.filter(serial__in=newest).order_by("-serial").values_list("id", flat=True))


def with_id(query: str) -> Q:
    """Rows whose id starts with the query, as pages show it."""
    start = START_OF_ID.fullmatch(fold(query).strip())
    digits = start[1].replace("-", "")[:32] if start else ""
    return Q(id__range=(UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f")))) if digits else Q(id__in=[])


def has_all(query: str, *texts: str) -> bool:
    """Whether each part of the query is somewhere in these opened texts, in any script or letter case."""
    text = fold(" ".join(texts))
    return all(part in text for part in fold(query).split())


def declared_about(digest: str) -> QuerySet[DataKey, UUID]:
    """The objects that were sealed with this subject in their `subjects`."""
    serials = Term.objects.filter(digest=subject_term(digest)).values("serial")
    return DataKey.objects.filter(serial__in=serials).values_list("id", flat=True)


def nearest_declared(ids: Iterable[UUID], digests: Iterable[str]) -> set[str]:
    """Those of the subjects that these objects were sealed with or, if none, the nearest that they came from."""
    by_term = {subject_term(digest): digest for digest in digests}
    level, seen = set(ids), set()
    while level:
        seen |= level
        parents: set[UUID] = set()
        declared: set[int] = set()
        for batch in batches(level):
            serials = DataKey.objects.filter(id__in=batch).values("serial")
            declared.update(
                Term.objects.filter(serial__in=serials, digest__in=by_term).values_list("digest", flat=True)
            )
            parents.update(Edge.objects.filter(child__in=batch).values_list("parent", flat=True))
        if declared:
            return {by_term[term] for term in declared}
        level = parents - seen
    return set()


def inherit_subjects(heir: Sealed, sources: Iterable[Sealed]) -> None:
    """For a copy that may outlive its sources, whose subjects go with their keys."""
    serials = DataKey.objects.values_list("serial", flat=True)
    terms = Term.objects.filter(serial__in=serials.filter(id__in=[source.id for source in sources]))
    with lock.shared():
        subjects = {digest for digest in terms.values_list("digest", flat=True) if digest & SUBJECT}
        inherited = [Term(digest=digest, serial=own) for own in serials.filter(id=heir.id) for digest in subjects]
        Term.objects.bulk_create(inherited, ignore_conflicts=True)
