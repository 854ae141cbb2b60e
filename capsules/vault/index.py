"""Finding sealed objects by word or by subject, through keyed hashes that are deleted with their key."""

import hashlib
import itertools
from collections.abc import Iterable
from uuid import UUID

from django.db.models import Exists, OuterRef

from capsules.vault.keys import derive, store_secret
from capsules.vault.models import DataKey, Term
from capsules.vault.subjects import WORD, fold
from projects.models import Project

MOST_WORDS = 200
MOST_QUERY_WORDS = 12


def word_terms(secret: bytes, project_id: UUID, kind: str, text: str, most: int = MOST_WORDS) -> list[int]:
    key = derive(secret, f"search/{kind}", project_id)
    words = itertools.islice(dict.fromkeys(WORD.findall(fold(text))), most)
    return [
        int.from_bytes(hashlib.blake2b(word.encode(), key=key, digest_size=8).digest(), signed=True) for word in words
    ]


def subject_term(digest: str) -> int:
    return int.from_bytes(bytes.fromhex(digest)[:8], signed=True)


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


def declared_about(digest: str) -> Iterable[UUID]:
    """The objects that were sealed with this subject in their `subjects`."""
    serials = Term.objects.filter(digest=subject_term(digest)).values("serial")
    return DataKey.objects.filter(serial__in=serials).values_list("id", flat=True)
