"""`jaxzero.train`."""

import contextlib
import dataclasses
import functools
import time
import warnings
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax

from jaxzero import hosts
from jaxzero.api import players
from jaxzero.api.config import Config, Flat, flatten
from jaxzero.api.games import as_game, describe_game
from jaxzero.api.methods import make_learner, with_extras
from jaxzero.api.parts import Named, weight_shapes
from jaxzero.api.plan import Plan, plan
from jaxzero.api.sizing import check_shares
from jaxzero.api.user_code import is_user_code, name_of
from jaxzero.api.watching import make_monitor
from jaxzero.errors import TrainingError, UsageError
from jaxzero.games import Game
from jaxzero.games.from_gym import GymTask
from jaxzero.learners.gym_actor import GymActor
from jaxzero.networks import Weights
from jaxzero.runs import loop, memory, mesh
from jaxzero.runs.metrics import Row
from jaxzero.storage import files


@dataclasses.dataclass(frozen=True)
class Start:
    """What a run is about to do."""

    out: Path
    config: Config
    devices: str
    precision: str
    parameters: int
    state_bytes: int  # On each device.
    resumed: bool
    changes: dict[str, tuple[Any, Any]]
    warning: str | None


def train(
    config: str | Path | Game | None = None,
    *,
    out: str | Path | None = None,
    minutes: float | None = None,
    iterations: int | None = None,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    profile: str | None = None,
    devices: int | None = None,
    init_from: str | Path | None = None,
    game: str | Game | None = None,
    network: str | nn.Module | None = None,
    learner: str | type | None = None,
    on_start: Callable[[Start], object] | None = None,
    on_metrics: Callable[[Row], object] | None = None,
    on_warning: Callable[[str], object] = warnings.warn,
    started: float | None = None,
) -> Row:
    """Trains a player, or resumes the run that `out` holds.

    After `jax.distributed.initialize`, every process must make the same call. Only the first
    calls `on_start` and `on_metrics`.

    Args:
        config: A shipped config's name, a TOML or JSON file, or a game, which may be a
            `pgx.Env`. The default is connect4.
        out: The run's folder. The default is named from the config, overrides and seed.
        minutes: The run's total time, compiling included.
        iterations: The run's total iterations. Either budget replaces the config's.
        seed: Decides everything random.
        overrides: Settings by dotted key, or in nested tables.
        profile: "gpu" applies the config's [gpu] table. The default follows the device.
        devices: How many devices to use on each host. The default is all.
        init_from: A run or an export whose weights a new run starts from.
        game: The user's own game, by name or as an object.
        network: The user's own Linen module, by name or as an object.
        learner: The user's own learner, by name or as a class. See `jaxzero.Learner`.
        on_start: Called once all is checked, before anything compiles.
        on_metrics: Called with each iteration's row.
        on_warning: Told if a damaged checkpoint is passed over.
        started: When the budget's clock began, by `time.monotonic`. The default is now.

    Returns:
        The last metrics row, with "out", and "finished", which is False after Ctrl-C.
    """
    started = time.monotonic() if started is None else started
    given_as_config = not isinstance(config, str | Path | None)
    game = as_game(config if given_as_config else game)
    flags = {"seed": seed, "profile": profile, "game.name": game, "network.name": network}
    flags["learner"] = learner
    if isinstance(game, Game):
        flags |= describe_game(game)
    if given_as_config:
        config = str(flags["game.name"])
    chosen = mesh.pick_devices(devices)
    todo = plan(
        None if config is None else str(config),
        _with_flags(flatten(overrides or {}), flags, minutes, iterations),
        None if out is None else Path(out),
        "cpu" if chosen[0].platform == "cpu" else "gpu",
        None if init_from is None else str(init_from),
        game,
    )
    settings, folder = todo.config, todo.folder
    named = Named(game or todo.asked.get("game.name"), network or todo.asked.get("network.name"))
    rules = named.make_game(settings)
    method = make_learner(settings, rules, named)
    whole: Any = with_extras(settings, method, learner or todo.asked.get("learner"))
    shapes = weight_shapes(rules, method.network)
    monitor = make_monitor(settings, method, folder, len(chosen))
    check_shares(settings, len(chosen))
    first_weights = _borrowed_weights(init_from, shapes, named) if todo.changes is None else None

    with contextlib.ExitStack() as stack:
        host = None
        if isinstance(rules, GymTask):
            if hosts.are_several():
                raise UsageError("A Gymnasium task trains on one host. Leave out --coordinator.")
            actor = GymActor(rules, settings.selfplay, whole.agent)
            host = stack.enter_context(contextlib.closing(actor)).play
        program = mesh.Program(
            whole, chosen, settings.seed, host, quick=settings.compile == "quick"
        )
        parts = memory.state_bytes(program.abstract_state(), settings.replays)
        memory.check(parts, chosen)
        _claim(todo, stack)
        if on_start and hosts.leads():
            on_start(
                Start(
                    out=folder.path,
                    config=settings,
                    devices=mesh.describe(chosen),
                    precision=jax.numpy.dtype(method.dtype).name,
                    parameters=sum(x.size for x in jax.tree.leaves(shapes["params"])),
                    state_bytes=sum(parts.values()),
                    resumed=todo.changes is not None,
                    changes=todo.changes or {},
                    warning=mesh.unused_gpu_warning(),
                )
            )
        row = loop.run(
            program,
            settings.budget,
            monitor,
            changes=todo.changes or {},
            on_metrics=functools.partial(_watch, settings, on_metrics),
            on_warning=on_warning,
            check_memory=functools.partial(memory.check, parts, chosen),
            first_weights=first_weights,
            started=started,
        )
    return {"out": str(folder.path)} | row


def _claim(todo: Plan, stack: contextlib.ExitStack) -> None:
    """The leading host locks the folder and writes the config, once all have read the old one."""
    plan_of = zlib.crc32(repr((todo.config, todo.folder.checkpointed())).encode()) >> 8
    if len(set(hosts.gather(plan_of).ravel())) > 1:
        raise UsageError("The hosts differ. Give each the same command, and one shared --out.")
    if hosts.leads():
        stack.enter_context(todo.folder.locked())
        todo.folder.write_config(todo.to_store())
    hosts.gather(0)
    if not hosts.gather(todo.folder.exists()).all():
        raise UsageError(f"Not every host sees {todo.folder.path}. Put --out on a shared disk.")


def _watch(config: Config, on_metrics: Callable[[Row], object] | None, row: Row) -> None:
    if on_metrics:
        on_metrics(row)
    if row.get("largest_target", 0) > config.model.largest_return:
        raise TrainingError(
            f"A discounted return reached {row['largest_target']:.4g}, but the model's values stop "
            f"at {config.model.largest_return:g}. The run is saved. Start a new one with a larger "
            "model.largest_return."
        )


def _with_flags(
    overrides: Flat, flags: Flat, minutes: float | None, iterations: int | None
) -> Flat:
    flags = flags | {"budget.minutes": minutes, "budget.iterations": iterations}
    for key, value in flags.items():
        if value is not None:
            overrides[key] = name_of(value) if isinstance(value, nn.Module | type) else value
    if {"budget.minutes", "budget.iterations"} & overrides.keys():
        return {"budget.minutes": 0, "budget.iterations": 0} | overrides
    return overrides


def _borrowed_weights(player: str | Path | None, shapes: Weights, named: Named) -> Weights | None:
    if player is None:
        return None
    own = {
        key: part
        for key, part in vars(named).items()
        if not isinstance(part, str) or is_user_code(part)
    }
    weights = players.load(player, **own).weights
    files.check_shapes(player, files.flatten(weights), files.flatten(shapes))
    return jax.device_get(weights)
