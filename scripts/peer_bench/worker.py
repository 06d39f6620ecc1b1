"""The process of one library: it compiles its programs, waits for its turn, and times its rows."""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection

from . import operations, solvers, sorting, spectral, transforms
from .libraries import PEERS, CompiledTorch, EagerPeer, Peer, Work
from .programs import PROGRAMS

# A batch is long enough to drown one synchronise; a row spends about BUDGET_SECONDS in all.
BATCH_SECONDS = 0.01
BUDGET_SECONDS = 0.1
FEWEST_BATCHES = 3


@dataclass
class Row:
    library: str
    name: str
    seconds: float | None
    bytes: int | None
    message: str | None = None

    def __str__(self) -> str:
        start = f"{self.library:13} {self.name:28}"
        if self.seconds is None:
            return f"{start} ERROR: {self.message}"
        rate = f" {self.bytes / self.seconds / 1e9:8.1f} GB/s" if self.bytes else ""
        return f"{start} {self.seconds * 1e6:10.1f} us{rate}"


@dataclass
class Ready:
    """The library has compiled its programs, and now leaves the card alone until its turn."""

    device: str
    version: str


def failure(library: str, name: str, error: Exception) -> Row:
    return Row(library, name, None, None, repr(error)[:1000])


def seconds_of(peer: Peer, work: Work) -> float:
    """The median wall time of one call, over batches that end in a synchronise."""

    def batch(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count - 1):
            work()
        peer.synchronize(work())
        return (time.perf_counter() - start) / count

    peer.synchronize(None)
    first, once = batch(1), batch(1)
    if once > 10 * BUDGET_SECONDS:
        # A run this long warms itself up, and more of them would dominate the script's time.
        return statistics.median([first, once, batch(1)])
    count = max(1, int(BATCH_SECONDS / once))
    rounds = max(FEWEST_BATCHES, int(BUDGET_SECONDS / (once * count)))
    return statistics.median(batch(count) for _ in range(rounds))


def time_operations(library: str, peer: EagerPeer, wanted: Callable[[str], bool]) -> Iterator[Row]:
    for group in operations.GROUPS:
        try:
            for name, size, work in group(peer):
                if wanted(name):
                    yield Row(library, name, seconds_of(peer, work), size)
        except Exception as error:  # The other groups are still worth having.
            yield failure(library, group.__name__, error)


def fastest(library: str, peer: Peer, name: str, ways: Callable[[Peer], list[Work]]) -> Row:
    try:
        return Row(library, name, min(seconds_of(peer, work) for work in ways(peer)), None)
    except Exception as error:  # The other rows are still worth having.
        return failure(library, name, error)


def serve(library: str, filters: list[str], parent: Connection) -> None:
    """Sends `parent` any failures and `Ready`, waits for a message, and sends rows and `None`."""

    def wanted(name: str) -> bool:
        return not filters or any(text in name for text in filters)

    # Whatever a library prints must stay out of the JSON.
    os.dup2(2, 1)
    try:
        peer = PEERS[library]()
        ready = Ready(peer.device_name(), peer.version)
    except Exception as error:  # Each library has its own errors for a missing GPU.
        parent.send(failure(library, "start", error))
        parent.send(None)
        return

    compiled: dict[str, Work] = {}
    for name in filter(wanted, PROGRAMS):
        try:
            program = PROGRAMS[name](peer)
            peer.synchronize((program.brief or program.work)())
            compiled[name] = program.work
        except Exception as error:  # The other programs are still worth having.
            parent.send(failure(library, name, error))
    parent.send(ready)
    parent.recv()

    for name, work in compiled.items():
        try:
            parent.send(Row(library, name, seconds_of(peer, work), None))
        except Exception as error:  # As above.
            parent.send(failure(library, name, error))
    # torch.compile would call the same libraries as PyTorch does.
    if not isinstance(peer, CompiledTorch):
        for rows in (transforms.ROWS, solvers.ROWS, spectral.ROWS):
            for name in filter(wanted, rows):
                parent.send(fastest(library, peer, name, rows[name]))
    if isinstance(peer, EagerPeer):
        for row in time_operations(library, peer, wanted):
            parent.send(row)
    for name in filter(wanted, sorting.names(peer, filters)):
        parent.send(fastest(library, peer, name, partial(sorting.prepare, name)))
    parent.send(None)
