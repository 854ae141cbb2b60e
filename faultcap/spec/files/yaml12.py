"""YAML 1.2 as plain data, on libyaml's parser: `no`, `on` and dates are text, and no tag builds an object."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from faultcap.errors import InvalidFile, Refusal
from faultcap.limits import limit, setting
from faultcap.spec.problem import Location

ONE_LINE = 90
"""About how many characters a list or a mapping may have and still be written on one line."""

SAMPLE = 50_000
TINY_BYTES = 12
"""A file whose values average fewer bytes than this over a sample is judged by that sample, without being read on."""
LARGEST_LOCATED = 1_000_000

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"^[-+]?[0-9]{1,400}$")
_PREFIXED = re.compile(r"^(0x[0-9a-fA-F]{1,400}|0o[0-7]{1,400})$")
_FLOAT = re.compile(r"^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$")
_NOT_FINITE = re.compile(r"^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$")
_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "map", "seq"))}


class Bare(str):
    """An unquoted number or boolean. It keeps its spelling, so `1.10` or `007` is intact where text is wanted."""

    value: bool | int | float


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.style or event.tag:
        return text
    value: bool | int | float | None
    if text in _WORDS:
        value = _WORDS[text]
    elif _INTEGER.match(text):
        value = int(text)
    elif _PREFIXED.match(text):
        value = int(text, 0)
    elif _FLOAT.match(text):
        value = float(text)
    elif _NOT_FINITE.match(text):
        value = float(text.replace(".", ""))
    else:
        return text
    if value is None:
        return None
    bare = Bare(text)
    bare.value = value
    return bare


class Reader:
    """Builds plain data within the limits on size and depth. It is strict, as for a file that people write."""

    def __init__(self, text: str | bytes, source: str) -> None:
        self.text = text.encode() if isinstance(text, str) else text
        self.events = yaml.parse(self.text, Loader=yaml.CBaseLoader)
        self.source = source
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.nodes = 0
        self.read = self.sample_start = 0
        self.most_nodes = limit("yaml_nodes")
        self.most_depth = limit("depth")

    def documents(self) -> Iterator[tuple[int, Any]]:
        """Each document that is not empty, with its line."""
        try:
            for event in self.events:
                if isinstance(event, yaml.NodeEvent) and (document := self.node(event)) is not None:
                    yield _line(event), document
        except yaml.MarkedYAMLError as error:
            raise _syntax_error(error, self.text.decode(errors="replace"), self.source) from None
        except yaml.reader.ReaderError as error:
            problem = "it holds a control character. Remove it, or escape it in quotes."
            raise InvalidFile(self.source, problem, self.text.count(b"\n", 0, error.position) + 1) from None

    def refuse(self, event: Any, problem: str) -> Refusal:
        return InvalidFile(self.source, problem, _line(event))

    def too_much(self, event: Any, problem: str) -> Refusal:
        return self.refuse(event, problem)

    def check_tag(self, event: Any) -> None:
        if event.tag not in _TAGS:
            raise self.refuse(event, f"the tag {event.tag!r} is not allowed. If it is text, put it in quotes.")

    def scalar(self, event: yaml.ScalarEvent) -> Any:
        return _scalar(event)

    def node(self, event: Any, depth: int = 0) -> Any:
        self.read += 1
        if self.read % SAMPLE == 0:
            self.check_sample(event)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.refuse(event, f"*{event.anchor} names no earlier anchor. If it is text, put it in quotes.")
            value, size = self.anchors[event.anchor]
            self.count(event, size)
            return value
        self.check_tag(event)
        before = self.nodes
        if isinstance(event, yaml.ScalarEvent):
            # Long text weighs more, or a few aliases of it could fill the memory.
            self.count(event, 1 + len(event.value) // 32)
            value = self.scalar(event)
        elif depth >= self.most_depth:
            raise self.too_much(event, _too_deep())
        else:
            self.count(event, 1)
            value = self.mapping(depth + 1) if isinstance(event, yaml.MappingStartEvent) else self.sequence(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = value, self.nodes - before
        return value

    def check_sample(self, event: Any) -> None:
        """Only a parser can tell YAML's values from its text, and counting millions with one takes many seconds."""
        at = event.start_mark.index
        bytes_each, self.sample_start = max(1, (at - self.sample_start) / SAMPLE), at
        if bytes_each < TINY_BYTES and self.read + (len(self.text) - at) / bytes_each > limit("values"):
            problem = f"at its rate so far it has more than {limit('values'):,} values ({setting('values')})."
            raise self.too_much(event, problem)

    def count(self, event: Any, nodes: int) -> None:
        self.nodes += nodes
        if self.nodes > self.most_nodes:
            problem = f"with aliases expanded it has more than {self.most_nodes:,} values ({setting('yaml_nodes')})."
            raise self.too_much(event, problem)

    def sequence(self, depth: int) -> list[Any]:
        items = []
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            items.append(self.node(event, depth))
        return items

    def mapping(self, depth: int) -> dict[str, Any]:
        pairs: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(key := next(self.events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise self.refuse(key, "a key must be text. If this is text that starts with { or [, put it in quotes.")
            if key.value in pairs:
                raise self.refuse(key, f"the key {key.value!r} appears twice. Remove one.")
            value = self.node(next(self.events), depth)
            if key.value != "<<" or key.style:
                pairs[key.value] = value
                continue
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    raise self.refuse(key, "<< takes a mapping, or a list of them.")
                merged = other | merged
        return merged | pairs


def read(text: str, source: str) -> Any:
    """The file's one document, or None if it has none."""
    documents = Reader(text, source).documents()
    _, found = next(documents, (0, None))
    for line, _ in documents:
        raise InvalidFile(source, "a second document starts here. Keep one in each file.", line)
    return found


def _line(event: Any) -> int:
    return event.start_mark.line + 1


def _too_deep() -> str:
    return f"it nests deeper than {limit('depth')} levels ({setting('depth')})."


def _syntax_error(error: yaml.MarkedYAMLError, text: str, source: str) -> InvalidFile:
    mark = error.problem_mark
    lines = text.splitlines()
    index = min(mark.line if mark else 0, len(lines) - 1)
    line, column = lines[index], mark.column if mark else 0
    problem = f"not valid YAML: {error.problem} {error.context or ''}".rstrip() + "."
    if "nesting depth" in problem:  # libyaml reads ahead, and can meet its own limit before the builder meets ours.
        problem = _too_deep()
    elif line[max(column - 1, 0) : column + 1] == "${":
        problem += ' Inside {} or [], a value with a placeholder needs quotes: "${name}".'
    elif "\t" in line[: len(line) - len(line.lstrip())]:
        problem += " Indent with spaces, not tabs."
    elif line.startswith("```"):
        problem += " Remove the Markdown fence."
    elif re.search("[\u201c\u201d\u2018\u2019\u00a0]", "".join(lines[max(index - 1, 0) : index + 1])):
        problem += " This line or the one before has curly quotes or a non-breaking space; retype them as plain ones."
    else:
        problem += " Check the indentation, and put quotes around a value that holds ': ', '#', a bracket or a comma."
    return InvalidFile(source, problem, index + 1)


def line_of(text: str, location: Location) -> int | None:
    """The line of the value at `location`, or of its nearest parent."""
    if len(text) > LARGEST_LOCATED:  # Every value would be built again, with its marks.
        return None
    try:
        documents = yaml.compose_all(text, Loader=yaml.CBaseLoader)
        node = next((document for document in documents if document.value), None)
    except yaml.YAMLError:
        return None
    mark = node.start_mark if node else None
    for part in location:
        if isinstance(node, yaml.SequenceNode) and isinstance(part, int):
            node = node.value[part]
            mark = node.start_mark
        elif isinstance(node, yaml.MappingNode) and (pairs := [pair for pair in node.value if pair[0].value == part]):
            key, node = pairs[0]
            mark = key.start_mark
        else:
            break
    return mark.line + 1 if mark else None


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_data(self, data: Any) -> yaml.Node:
        node = super().represent_data(data)
        if isinstance(node, yaml.CollectionNode) and node.flow_style and len(str(data)) > ONE_LINE:
            node.flow_style = False
        return node

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = "|" if "\n" in text else None
        if re.search("[\x85\u2028\u2029]", text):  # libyaml reads these as line breaks unless they are escaped.
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
# Spelt as Python spells it: where a value may be text, any other spelling (1.0e-07 for 1e-07) is read back as text.
_Dumper.add_representer(float, lambda dumper, number: dumper.represent_scalar("tag:yaml.org,2002:float", repr(number)))
# The dumper quotes text that a resolver would read as something else, and knows only YAML 1.1's numbers.
for _pattern in (_PREFIXED, _FLOAT):
    _Dumper.add_implicit_resolver("tag:yaml.org,2002:float", _pattern, list("-+.0123456789"))


def write(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
