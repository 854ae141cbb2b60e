"""A server that runs the SQL that it is sent, so that a test can script any transaction.

POST / takes a list of statements. In one, `{0}` is the first value that the request has read, and so on. One that
begins `if X: ` runs only if X, in Python, is true. It answers with all that was read, or 409 and the error's code.
It also takes `{statements, fields}`, and puts each field's value in place of its name.
"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer, ThreadingHTTPServer

from connecting import connect


def perform(statements):
    connection, read = connect(), []
    try:
        for statement in statements:
            statement = statement.format(*read)
            if statement.startswith("if "):
                condition, _, statement = statement[3:].partition(": ")
                if not eval(condition):
                    continue
            cursor = connection.cursor()
            cursor.execute(statement)
            read += [int(row[0]) for row in cursor.fetchall()] if cursor.description else []
        return 200, read
    except Exception as error:
        return 409, getattr(error, "sqlstate", None) or str(error.args[0])
    finally:
        connection.close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        statements = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if isinstance(statements, dict):
            fields, statements = statements["fields"], statements["statements"]
            for name, value in fields.items():
                statements = [each.replace(name, value) for each in statements]
        status, value = perform(statements) if statements else (200, [])
        if status != 200 and self.path == "/retrying":
            status, value = perform(statements)
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if sys.argv[1] == "migrate":
    status, value = perform(sys.argv[2:])
    sys.exit(None if status == 200 else value)
connect().close()
server = HTTPServer if os.environ.get("ONE_THREAD") else ThreadingHTTPServer
server(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
