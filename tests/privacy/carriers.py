"""Ways in which programs write a named value into text, and the encodings that the text may then pass through."""

import base64
import html
import json
from urllib.parse import quote, quote_plus, urlencode


def sql(value):
    return "'" + value.replace("'", "''") + "'"


CARRIERS = {
    "form": lambda name, value: urlencode({name: value, "x": "1"}),
    "query": lambda name, value: urlencode({name: value}),
    "url": lambda name, value: "GET http://shop.test/a?x=1&" + urlencode({name: value}) + " failed",
    "json": lambda name, value: json.dumps({"a": [{name: value}]}, indent=1),
    "json in prose": lambda name, value: "Could not save " + json.dumps({"a": 1, name: value}) + ", giving up",
    "json cut short": lambda name, value: json.dumps({"a": 1, name: value})[:-2],
    "python dict": lambda name, value: repr({name: [value]}),
    "python pairs": lambda name, value: repr([("a", "b"), (name, value)]),
    "python object": lambda name, value: f"Signup(id=1, {name}={value!r})",
    "python bytes": lambda name, value: repr(json.dumps({name: value}, ensure_ascii=False).encode()),
    "node": lambda name, value: f"{{ id: 1, {name}: {value!r} }}",
    "ruby": lambda name, value: f"{{:{name}=>{json.dumps(value)}}}",
    "php": lambda name, value: f"['{name}' => {value!r}]",
    "xml": lambda name, value: f"<a><n:{name}>{html.escape(value)}</n:{name}></a>",
    "html": lambda name, value: f'<input name="{name}" value="{html.escape(value)}">',
    "csv": lambda name, value: f'id,{name}\r\n1,"{value}"\r\n',
    "multipart": lambda name, value: f'--b\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n--b--',
    "insert": lambda name, value: f'failed: INSERT INTO "t" ("id", "{name}") VALUES (1, \'\'), (2, {sql(value)}) at 3',
    "update": lambda name, value: f"update `t` set `{name}` = {sql(value)} where id = 1",
    "select": lambda name, value: f"select * from t where lower(t.{name}) in ('', {sql(value)})",
}
ENCODINGS = {
    "none": str,
    "percent": lambda text: "next=" + quote(text, safe=""),
    "form twice": lambda text: "next=" + quote_plus("to=" + quote_plus(text)),
    "json": json.dumps,
    "entities": html.escape,
    "numbered entities": lambda text: "".join(sign if sign.isalnum() else f"&#{ord(sign)};" for sign in text),
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
}
PLANTED = {
    "password": ("{0}.{1}", "{0} &{1}'s=%", "{0}"),
    "api_token": ("{0}-{1}",),
    "last_name": ("{0}", "Ö'{0}-{1}"),
    "email": ("{0}.{1}@corp.io",),
}
"""By field, the shapes of its values. Each `{}` is a made-up word, which no encoding but Base64 changes."""
