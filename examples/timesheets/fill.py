"""Writes the "production" database of the timesheets example, with invented people. Run as: fill.py FILE."""

import itertools
import random
import sqlite3
import sys
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

from timesheets import SCHEMA

TEAMS = ("Bakery", "Warehouse", "Deliveries", "Front desk")
GIVEN = ("Amara", "Bastian", "Chiyo", "Dagny", "Emeka", "Farida", "Goran", "Hanneke")
FAMILY = ("Okonkwo", "Lindqvist", "Marchetti", "Subramanian", "Whitlock", "Zielinski")
NOTES = ("Opened up", "Covered for a colleague", "Stock count", "Left early for the dentist", "Late delivery")
FORGOT_TO_CLOCK_OUT = 19, 9


def fill(db):
    chance = random.Random(1)
    db.executescript(SCHEMA)
    db.executemany("insert into team values (?, ?)", enumerate(TEAMS, 1))
    for person, (family, given) in enumerate(itertools.product(FAMILY, GIVEN), 1):
        team, role = (person - 1) % len(TEAMS) + 1, "manager" if person <= len(TEAMS) else "staff"
        email, password_hash = f"{given}.{family}@millbrook.example".lower(), chance.randbytes(16).hex()
        db.execute(
            "insert into person values (?, ?, ?, ?, ?, ?)",
            [person, team, f"{given} {family}", email, role, password_hash],
        )
        for day in range(1, 15):
            start = datetime.fromisoformat(f"2026-03-{day:02} 06:00") + timedelta(minutes=chance.randrange(240))
            end = None if (person, day) == FORGOT_TO_CLOCK_OUT else str(start + timedelta(hours=chance.randint(4, 9)))
            db.execute("insert into shift values (null, ?, ?, ?, ?)", [person, str(start), end, chance.choice(NOTES)])


if __name__ == "__main__":
    if Path(sys.argv[1]).exists():
        sys.exit(f"{sys.argv[1]} is there already, and is left as it is.")
    with closing(sqlite3.connect(sys.argv[1])) as file, file:
        fill(file)
