"""The sidebar. Features add their links in `hooks.py`."""

from dataclasses import dataclass
from itertools import groupby
from typing import Literal, get_args

from projects.models import Actor, Role
from projects.pages.views import page_url

Section = Literal["Investigate", "Evidence", "Govern", "Settings"]
"""The first is the daily path, which is always in view. The others fold."""


@dataclass(frozen=True)
class Link:
    label: str
    url_name: str
    section: Section
    order: int
    role: Role


@dataclass(frozen=True)
class ShownLink:
    label: str
    url: str
    is_current: bool


@dataclass(frozen=True)
class ShownSection:
    name: Section
    links: list[ShownLink]

    @property
    def is_current(self) -> bool:
        return any(link.is_current for link in self.links)


_links: list[Link] = []


def add_link(label: str, url_name: str, section: Section, order: int = 50, role: Role = Role.VIEWER) -> None:
    _links.append(Link(label, url_name, section, order, role))
    _links.sort(key=lambda link: (get_args(Section).index(link.section), link.order))


def sections_for(actor: Actor, path: str) -> list[ShownSection]:
    urls = {link: page_url(link.url_name, actor.project) for link in _links if actor.has(link.role)}
    home = page_url("overview", actor.project)
    below = (url for url in urls.values() if path == url or (url != home and path.startswith(url)))
    current = max(below, key=len, default=None)
    return [
        ShownSection(section, [ShownLink(link.label, urls[link], urls[link] == current) for link in links])
        for section, links in groupby(urls, key=lambda link: link.section)
    ]
