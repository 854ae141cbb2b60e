"""How the servers in these tests reach whichever database DATABASE_URL names."""

import os
from urllib.parse import urlsplit

URL = urlsplit(os.environ["DATABASE_URL"])


def connect():
    if URL.scheme == "postgresql":
        import psycopg

        return psycopg.connect(URL.geturl(), autocommit=True)
    if URL.scheme == "sqlite":
        import sqlite3

        return sqlite3.connect(URL.path[1:], isolation_level=None)
    import pymysql

    return pymysql.connect(
        host=URL.hostname,
        port=URL.port,
        user=URL.username,
        password=URL.password,
        database=URL.path[1:],
        autocommit=True,
    )
