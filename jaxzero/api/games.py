"""From a game's name to the game."""

import dataclasses
import functools
import inspect
from typing import Any

import jax
import pydantic

from jaxzero.api.user_code import import_class, is_gym_name, is_pgx_name, is_user_code, name_of
from jaxzero.errors import UsageError, unknown
from jaxzero.games import GAMES, Game, State
from jaxzero.games.from_gym import GymTask, find_task
from jaxzero.games.from_pgx import PgxGame, is_pgx_env
from jaxzero.games.notation import notation_of, start_of
from jaxzero.games.perft import perft as count_sequences
from jaxzero.settings import explain


def make(name: str, **options: Any) -> Game:
    """Returns a built-in game, "pgx:ID", "gym:ID", or the user's own for "my_game.py:MyGame"."""
    if is_gym_name(name):
        task = GymTask(find_task(name.partition(":")[2]), options)
        task.choices  # noqa: B018  This refuses a task whose actions are not discrete.
        return task
    if is_pgx_name(name):
        for option in options:
            raise UsageError(f"{name} takes no options, so not {option!r}.")
        return _from_pgx(name.partition(":")[2].strip().lower())
    if is_user_code(name):
        kind = import_class(name, Game, also=is_pgx_env)
    elif name.strip().lower() in GAMES:
        kind = GAMES[name.strip().lower()]
    else:
        raise unknown("game", name, GAMES)
    if inspect.isabstract(kind):
        raise UsageError(f"{name} lacks {', '.join(sorted(kind.__abstractmethods__))}.")
    known = list(inspect.signature(kind).parameters)
    for option in options.keys() - known:
        raise unknown(f"option of {name}:", option, known)
    if not options or not dataclasses.is_dataclass(kind):
        return as_game(kind(**options))
    try:
        return as_game(pydantic.TypeAdapter(kind).validate_python(options))
    except pydantic.ValidationError as error:
        raise explain(error, known) from None


@functools.cache
def _from_pgx(env_id: str) -> Game:
    try:
        import pgx
    except ImportError:
        raise UsageError(f"pgx:{env_id} needs pgx. Install it with: pip install pgx") from None
    if env_id not in pgx.available_envs():
        raise unknown("pgx game", env_id, pgx.available_envs())
    return PgxGame(pgx.make(env_id), f"pgx:{env_id}")


def as_game(thing: Any) -> Any:
    """Wraps a `pgx.Env`, and leaves anything else as it is."""
    return PgxGame(thing) if is_pgx_env(type(thing)) else thing


def describe_game(game: Game) -> dict[str, Any]:
    """Returns the config keys that name a game object, and its plain options."""
    if isinstance(game, PgxGame):
        return {"game.name": game.name or name_of(game.env)}
    if isinstance(game, GymTask):
        options = {f"game.options.{name}": value for name, value in game.options.items()}
        return {"game.name": f"gym:{game.id}"} | options
    built_in = {kind: name for name, kind in GAMES.items()}
    fields: dict[str, Any] = vars(game) if dataclasses.is_dataclass(game) else {}
    return {"game.name": built_in.get(type(game), name_of(game))} | {
        f"game.options.{name}": value
        for name, value in fields.items()
        if isinstance(value, int | float | str)
    }


def position(game: Game, text: str | None) -> State:
    """Parses a position. With no text it is the start, which needs no notation."""
    if isinstance(game, GymTask):
        raise UsageError(f"gym:{game.id} has no positions to name. Use eval, or eval --gif.")
    if text is None:
        return jax.device_put(start_of(game))
    notation = notation_of(game)
    try:
        return notation.parse_position(text)
    except ValueError as error:
        raise UsageError(str(error)) from None


def perft(game: Game, text: str | None, depth: int) -> int:
    if not 0 <= depth <= game.max_steps:
        raise UsageError(f"The depth must be from 0 to {game.max_steps}, not {depth}.")
    if dataclasses.is_dataclass(game) and vars(game).get("draws") is True:
        game = dataclasses.replace(game, draws=False)
    return count_sequences(game, position(game, text), depth)
