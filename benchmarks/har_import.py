"""Memory and time of `faultcap import` on a HAR of 10 MB and one of 100 MB.

Each import is a process of its own, which reads, sanitizes, seals and commits. Memory is that process's peak resident
size, the interpreter and Django included. Time is its CPU time, less that of importing a file of one entry. Entries
have a browser's headers; most are API calls with people and tokens in them, one in ten is a 30 KB script, and one in
a thousand answers 500.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.support import FAULTCAP, report

MB = 1_000_000
START = datetime(2025, 3, 1, tzinfo=UTC)
BROWSER = {
    "Accept": "application/json, text/plain, */*",
    "Accept-Language": "en-GB,en;q=0.9",
    "Referer": "https://shop.example.test/orders",
    "Sec-Fetch-Mode": "cors",
    "User-Agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/130.0 Safari/537.36",
}


def pairs(headers: dict[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in headers.items()]


def entry(number: int) -> dict[str, object]:
    buyer = number // 50
    if number % 10 == 9:
        media, text = "text/javascript", "".join(f"function f{number}_{n}(a){{return a*{n}+1}}\n" for n in range(800))
    else:
        items = [{"sku": f"sku-{number}-{n}", "title": "Café crème mug", "price": n * 1.5} for n in range(25)]
        order = {"id": str(uuid.uuid4()), "email": f"buyer{buyer}@example.test", "items": items}
        media, text = "application/json", json.dumps(order, ensure_ascii=False)
    session = {"Cookie": f"session={uuid.uuid5(uuid.NAMESPACE_OID, str(buyer)).hex}"}
    return {
        "startedDateTime": (START + timedelta(milliseconds=20 * number)).isoformat(),
        "time": 12.5,
        "request": {
            "method": "GET",
            "url": f"https://shop.example.test/orders/{number}",
            "headers": pairs(BROWSER | session),
        },
        "response": {
            "status": 500 if number % 1000 == 0 else 200,
            "headers": pairs({"Content-Type": media, "Cache-Control": "no-store", "X-Request-Id": str(uuid.uuid4())}),
            "content": {"size": len(text), "mimeType": media, "text": text},
        },
    }


def write_har(path: Path, size: int) -> None:
    with path.open("wb") as file:
        file.write(b'{"log": {"version": "1.2", "entries": [' + json.dumps(entry(0)).encode())
        number = 1
        while file.tell() < size:
            file.write(b"," + json.dumps(entry(number)).encode())
            number += 1
        file.write(b"]}}")


def cost_of_importing(size: int, folder: Path, env: dict[str, str]) -> tuple[float, float]:
    """CPU seconds, and peak megabytes."""
    write_har(folder / "recording.har", size)
    command = [FAULTCAP, "import", str(folder / "recording.har"), "--project", "shop"]
    process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise RuntimeError("The import failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / MB


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="2 and 20 MB, where the interpreter outweighs the file")
    small, large = (2, 20) if parser.parse_args().quick else (10, 100)
    with tempfile.TemporaryDirectory() as scratch:
        env = os.environ | {"FAULTCAP_HOME": f"{scratch}/home"}
        subprocess.check_output([FAULTCAP, "token", "create", "--project", "shop", "--role", "admin"], env=env)
        (idle, at_rest), (short, _), (long, peak) = (
            cost_of_importing(size * MB, Path(scratch), env) for size in (0, small, large)
        )
    report(f"{small} MB", short - idle, unit=" s")
    report(f"{large} MB", long - idle, unit=" s")
    report("Peak memory with one entry", at_rest, unit=" MB")
    report(f"Peak memory at {large} MB", peak, unit=" MB")
    linear = report("Time for ten times the size", (long - idle) / (short - idle), at_most=12, unit=" times")
    lean = report("Peak memory, to the file's size", peak / large, at_most=5, unit=" times")
    return 0 if linear and lean else 1


if __name__ == "__main__":
    raise SystemExit(main())
