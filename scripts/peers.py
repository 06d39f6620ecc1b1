#!/usr/bin/env python3
"""Times in CuPy, PyTorch, torch.compile and JAX the work that `cuprum bench` times.

Rows have the same names, and `cuprum bench --peers FILE` reads the JSON. Each library has its own
process. They compile side by side, and then take turns on the card.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import multiprocessing
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TextIO

from peer_bench.libraries import PEERS
from peer_bench.worker import Ready, Row, failure, serve

# A library that says nothing for this long is given up.
PATIENCE_SECONDS = 240
EXIT_SECONDS = 5


@dataclass
class Results:
    table: TextIO
    file: Path | None
    device: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)

    def json(self) -> str:
        rows = [asdict(row) for row in self.rows]
        report = {"device": self.device, "versions": self.versions, "rows": rows}
        return json.dumps(report, indent=2)

    def add(self, row: Row) -> None:
        self.rows.append(row)
        print(row, file=self.table, flush=True)
        self.save()

    def save(self) -> None:
        if self.file:
            self.file.write_text(self.json() + "\n")


class Worker:
    def __init__(self, library: str, filters: list[str]) -> None:
        context = multiprocessing.get_context("spawn")
        self.library = library
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(library, filters, theirs))
        self.process.start()
        theirs.close()

    def collect(self, results: Results) -> Ready | None:
        """Adds the worker's rows to `results`, until it is ready for its turn or has ended."""
        try:
            while self.pipe.poll(PATIENCE_SECONDS):
                message: Row | Ready | None = self.pipe.recv()
                if not isinstance(message, Row):
                    return message
                results.add(message)
            raise TimeoutError(f"no answer in {PATIENCE_SECONDS} s")
        except (EOFError, OSError) as error:
            results.add(failure(self.library, "process", error))
            self.stop()
            return None

    def take_turn(self, results: Results) -> None:
        # If the process has died, `collect` says so.
        with contextlib.suppress(OSError):
            self.pipe.send(None)
        self.collect(results)

    def stop(self) -> None:
        self.process.kill()
        self.process.join()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "filters", nargs="*", help="time only rows whose names contain one of these"
    )
    parser.add_argument("--library", choices=list(PEERS), action="append", help="time only these")
    parser.add_argument("--json", action="store_true", help="print JSON; the table goes to stderr")
    parser.add_argument("--out", type=Path, help="keep the JSON in this file, after every row")
    args = parser.parse_args()

    results = Results(sys.stderr if args.json else sys.stdout, args.out)
    try:
        results.save()
    except OSError as error:
        parser.error(str(error))
    workers = [Worker(library, args.filters) for library in dict.fromkeys(args.library or PEERS)]
    try:
        prepared = [(worker, worker.collect(results)) for worker in workers]
        for worker, ready in prepared:
            if ready:
                results.device, results.versions[worker.library] = ready.device, ready.version
                print(f"{worker.library} {ready.version} on {ready.device}", file=results.table)
                worker.take_turn(results)
                # Tearing a context down would disturb the next library's first row.
                worker.process.join(EXIT_SECONDS)
    finally:
        for worker in workers:
            worker.stop()

    if args.json:
        print(results.json())
    return int(not results.rows or any(row.seconds is None for row in results.rows))


if __name__ == "__main__":
    sys.exit(main())
