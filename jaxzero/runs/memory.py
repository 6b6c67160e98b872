"""Refuses a run that cannot fit in memory, before its state is allocated."""

import collections
import contextlib
import math
from pathlib import Path
from typing import Any

import jax
import psutil

from jaxzero.errors import UsageError

# The keys that each part of a run grows with.
_KEYS = {
    "the replay store": "replay.positions",
    "one iteration's moves": "selfplay.games or selfplay.moves",
    "the games in play": "selfplay.games",
    "the network and its optimizer": "network.width or network.blocks",
    "searching and learning": "selfplay.games, search.simulations or optimizer.batch",
}


def in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def state_bytes(state: Any, replays: bool) -> dict[str, int]:
    """Returns one device's share of each part of an abstract state."""
    store, moves, games, network, _ = _KEYS
    parts: dict[str, int] = collections.Counter()
    for path, leaf in jax.tree.leaves_with_path(state):
        names = jax.tree_util.keystr(path, simple=True, separator="/").split("/")
        part = games if "games" in names else network
        part = (store if replays else moves) if "replay" in names else part
        parts[part] += math.prod(leaf.sharding.shard_shape(leaf.shape)) * leaf.dtype.itemsize
    return parts


def check(parts: dict[str, int], devices: list[jax.Device], working: int = 0) -> None:
    """`working` is what one device needs beside the state, during an iteration."""
    local = [device for device in devices if device.process_index == jax.process_index()]
    if limit := (local[0].memory_stats() or {}).get("bytes_limit"):
        place, copies, shares = f"each {local[0].device_kind}", 1, 1
    else:
        # The devices of a CPU share its memory with the copy that a checkpoint is written from.
        limit, place, copies, shares = _host_bytes(), "this machine", 2, len(local)
    needs = {part: copies * shares * size for part, size in parts.items()}
    needs[[*_KEYS][-1]] = shares * working
    if sum(needs.values()) > limit:
        largest = max(needs, key=lambda part: needs[part])
        raise UsageError(
            f"This run needs about {in_words(sum(needs.values()))} of memory, and {place} has "
            f"{in_words(limit)}. Of that, {in_words(needs[largest])} is for {largest}: "
            f"lower {_KEYS[largest]}."
        )


def _host_bytes() -> int:
    """A container or a batch job may be allowed less than the machine has."""
    limits, root = [psutil.virtual_memory().total], Path("/sys/fs/cgroup")
    with contextlib.suppress(OSError):
        group = root / Path("/proc/self/cgroup").read_text().strip().rpartition(":")[2].lstrip("/")
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):
                limits.append(int((folder / "memory.max").read_text()))
    return min(limits)
