"""Values that stand beside their name in no larger structure, as in URLs, logs, commands and sentences."""

import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote

from faultcap.privacy import fields
from faultcap.privacy.fields import Class, Classifier
from faultcap.privacy.reading.escapes import ESCAPE, FORM, JSON, MARKUP, RAW, SINGLE_QUOTED, Escaping, character_of
from faultcap.privacy.reading.found import Found
from faultcap.privacy.vocabulary import NEVER_A_NAME, SAID_OF_A_SECRET
from faultcap.privacy.walk import is_no_secret_as_a_number

NAME_BACKWARDS = re.compile(r"[=:] ?(?:[\"'`]\\?)?([\w\]][\w.%\[\]-]{1,60})")
QUOTED = re.compile(
    r""">?[ \t]{0,8}[buEN]?(?:"((?:[^"\\\0\n]|\\.)*+)(?:"|(?=\0))|'((?:[^'\\\0\n]|\\.)*+)(?:'|(?=\0)))"""
)
IN_URL = re.compile(r"""[^&#\s\0"'<>\\]+""")
NEXT_PAIR = re.compile(r"&[\w%.\[\]-]+=")
BARE = re.compile(r""">?[ \t]{0,8}((?:(?:Bearer|Basic|Token) )?[^&;,\s\0"'<>()\[\]{}\\]+)""")
REST_OF_WORD = re.compile(r"""(?:[&;,()\[\]{}<>]+(?![\w-]+=)[^&;,\s\0"'<>()\[\]{}\\]+)*""")
FULL_NAME = re.compile(
    r" ?((?!None|True|False)[^\W\d_a-z][^\W\d_A-Z][\w'-]*+(?: [^\W\d_a-z][\w'-]++(?![:=])){0,3})(?![.(\[]\w)"
)
REST_OF_LINE = re.compile(r""" ?([^\r\n\0'\\]+)""")
MORE_WORDS = re.compile(r" [a-z]+(?![\w:=])")
SECRET_ENDINGS = ("assword ", "assphrase ", "oken ", "ecret ", " key ", "-key ")
IN_A_SENTENCE = re.compile(
    f"(?:{'|'.join(map(re.escape, SECRET_ENDINGS))})"
    r"""(?P<link>(?:is|was)\ )?
    (?:(?P<quote>["'`])(?P<quoted>[^"'`\0\n]{4,200})(?P=quote)|(?P<bare>[^\s\0"'`<>()\[\]{},;=]{6,200}+)(?![=(]))""",
    re.VERBOSE,
)
WORD_BEFORE = re.compile(r"(?:api )?[\w-]*\Z", re.I)
LOGIN_OPTION = re.compile(r" (?:-u|--user) ['\"]?[^\s\0:]{1,100}:([^\s\0'\"]+)")
DESCRIBED = re.compile(r"<(\w{1,60}): ([^<>\0\n]{1,100})>")


def assignments_in(text: str, classifier: Classifier) -> Iterator[Found]:
    yield from _after_a_sign(text, classifier)
    yield from _in_sentences(text, classifier)
    for match in LOGIN_OPTION.finditer(text):
        yield Found(*match.span(1), fields.PASSWORD)
    for match in DESCRIBED.finditer(text):
        if fields.is_a_person(match[1]) and "@" not in match[2] and " object " not in match[2]:
            yield Found(*match.span(2), fields.NAME if " " in match[2] else fields.USERNAME, field=match[1])


def _after_a_sign(text: str, classifier: Classifier) -> Iterator[Found]:
    backwards = text[::-1]
    classes = {name: _class_of(classifier, name) for name in set(NAME_BACKWARDS.findall(backwards))}
    if not any(classes.values()):
        return
    # A value is read once, however many names of its class it holds: `token=token=…` would take quadratic time.
    read_to: dict[Class, int] = {}
    for match in reversed([match for match in NAME_BACKWARDS.finditer(backwards) if classes[match[1]]]):
        found, at = classes[match[1]], len(text) - match.start()
        if found and at >= read_to.get(found, 0):
            start, read_to[found], escaping = _assigned(text, at, found, backwards[match.end() : match.end() + 1])
            if escaping:
                yield Found(start, read_to[found], found, escaping, unquote(match[1][::-1]))


@lru_cache(fields.REMEMBERED_NAMES)
def _class_of(classifier: Classifier, backwards: str) -> Class | None:
    """A stack trace's source lines assign to hundreds of names, and to the same ones in each report."""
    return classifier.of("", unquote(backwards[::-1]))


def _assigned(text: str, at: int, found: Class, before: str) -> tuple[int, int, Escaping | None]:
    """Where the value lies and how it is escaped; None if what stands there is no value."""
    if match := QUOTED.match(text, at):
        group, lead = match.lastindex or 0, text[max(0, at - 1000) : at]
        if "&" in match[group] and lead.endswith("=") and lead.rfind("<") > lead.rfind(">"):
            return *match.span(group), MARKUP
        return *match.span(group), RAW if "\\" not in match[group] else JSON if group == 1 else SINGLE_QUOTED
    sign = text[at - 1]
    match = IN_URL.match(text, at) if sign == "=" else None
    if match and (before in ("?", "&", "#", ";") or NEXT_PAIR.match(text, match.end())):
        return *match.span(), None if _goes_on_escaped(text, match.end()) else FORM
    is_header = sign == ":" and found in (fields.AUTHORIZATION, fields.COOKIES, fields.SET_COOKIE)
    if is_header and (match := REST_OF_LINE.match(text, at)):
        return match.start(1), match.start(1) + len(match[1].rstrip('" ')), RAW
    if found in (fields.NAME, fields.SOMEONE) and (match := FULL_NAME.match(text, at)):
        return *match.span(1), None if _goes_on_escaped(text, match.end()) else RAW
    if not (match := BARE.match(text, at)):
        return at, at, None
    is_value = _is_a_value(text, match, found) and not _goes_on_escaped(text, match.end())
    rest = REST_OF_WORD.match(text, match.end()) if is_value and found == fields.PASSWORD else None
    return match.start(1), (rest or match).end(), RAW if is_value else None


def _goes_on_escaped(text: str, at: int) -> bool:
    """Then the layer beneath holds the whole value."""
    escape = ESCAPE.match(text, at)
    return bool(escape) and character_of(escape[0] if escape else "") not in "&\"'<>\r\n"


def _is_a_value(text: str, match: re.Match[str], found: Class) -> bool:
    """Unquoted, it is as likely to be prose or source code: "token: expired", "name = form.name", "key=make(2)"."""
    value, sign, is_tight = match[1], text[match.start() - 1], match.start() == match.start(1)
    if text.startswith(("(", "["), match.end()) or _is_an_attribute(value):
        return False
    if re.search("[0-9]", value):
        return not (sign == ":" and len(value) < 6 and value.isdigit() and is_no_secret_as_a_number(found))
    if found.treatment != "secret":
        return is_tight and sign == "=" and (found == fields.USERNAME or found.type == fields.RULE) and _is_odd(value)
    if is_tight and sign == "=":
        return True
    if sign == "=":
        return found == fields.PASSWORD and "_" not in fields.snake(value) and _is_odd(value)
    is_long = len(value) > (5 if found == fields.PASSWORD else 11)
    return _is_odd(value) and (is_tight or is_long or not MORE_WORDS.match(text, match.end()))


def _is_an_attribute(value: str) -> bool:
    parts = value.split(".")
    is_dotted = len(parts) > 1 and all(map(str.isidentifier, parts))
    return is_dotted and not (_is_odd(parts[0]) and _is_odd(parts[-1]))


def _is_odd(word: str) -> bool:
    """Neither a word that messages use of secrets, nor the name of a variable or a type."""
    words = fields.snake(word).split("_")
    is_usual = all(each in SAID_OF_A_SECRET or each in NEVER_A_NAME for each in words)
    return len(word) > 3 and word[0] != ":" and not is_usual and not fields.built_in_class(word)


def _in_sentences(text: str, classifier: Classifier) -> Iterator[Found]:
    """`password 'x'`, `the password is x` and `--password x`."""
    for match in IN_A_SENTENCE.finditer(text) if any(ending in text for ending in SECRET_ENDINGS) else ():
        name = next(WORD_BEFORE.finditer(text, max(0, match.start() - 40), text.index(" ", match.start() + 1)))[0]
        found, group = classifier.of("", name), "quoted" if match["quoted"] else "bare"
        value = match[group].rstrip(".:") if group == "bare" else match[group]
        is_said = match["link"] and found == fields.PASSWORD and not re.search("(ed|en|ing|ly)$", value)
        is_mixed = re.search("[0-9]", value) and re.search("[A-Za-z]", value)
        is_given = group == "quoted" or name.startswith("--") or is_said
        is_value = is_mixed or (is_given and _is_odd(value) and value[0] != "-")
        if found and is_value and not _goes_on_escaped(text, match.end()):
            yield Found(match.start(group), match.start(group) + len(value), found, field=name.lstrip("-"))
