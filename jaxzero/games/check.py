"""The contract test that every game passes."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxzero.errors import UsageError
from jaxzero.games.batch import random_actions
from jaxzero.games.contract import Game, Notation, State
from jaxzero.games.symmetry import Turns


class ContractError(UsageError):
    """A game breaks the contract."""


class View(NamedTuple):
    """All that a game shows of its positions. Leaves are [time, games, ...]."""

    state: State
    legal: Any
    player: Any
    rewards: Any
    over: Any
    observation: Any


def check_game(game: Game, games: int = 128, seed: int = 0) -> None:
    """Plays random games, and raises a ContractError at the first thing that is wrong."""

    def require(holds: Any, fault: str) -> None:
        if not np.all(holds):
            raise ContractError(f"{type(game).__name__} breaks the game contract: {fault}.")

    _check_types(game, require)
    key = jax.random.key(seed)
    seen, actions = jax.device_get(_play(game, key, games))
    _check_play(game, seen, require)
    if turns := Turns.of(game):
        _check_symmetries(game, turns, key, seen, actions, require)
    if isinstance(game, Notation):
        for time in np.flatnonzero(~seen.over[:, 0]):
            state, action = jax.tree.map(lambda x, t=time: x[t, 0], (seen.state, actions))
            text = game.format_move(state, int(action))
            fault = f"parse_move does not read {text!r} as action {action}"
            require(game.parse_move(state, text) == action, fault)


def _view(game: Game, state: State) -> View:
    calls = game.legal_actions, game.player, game.rewards, game.is_terminal, game.observe
    return View(state, *(call(state) for call in calls))


def _check_types(game: Game, require: Callable[[Any, str], None]) -> None:
    for name in ("num_actions", "num_players", "max_steps"):
        size = getattr(game, name, None)
        require(isinstance(size, int) and size > 0, f"{name} must be a positive int, not {size!r}")
    require(type(game).__hash__ is not None, "it must be hashable: make it a frozen dataclass")
    try:
        first = jax.eval_shape(game.init, jax.random.key(0))
        second = jax.eval_shape(game.step, first, jnp.int32(0))
        view = jax.eval_shape(functools.partial(_view, game), first)
    except jax.errors.JAXTypeError as error:
        advice = "use jnp.where, not a Python `if`, int() or NumPy, on values from the state"
        require(False, f"{advice}. JAX says: {str(error).splitlines()[0].rstrip('.')}")
    structures = {jax.tree.structure(state) for state in (first, second)}
    require(len(structures) == 1, "step must return a state with the same fields as init")
    for (path, a), b in zip(jax.tree.leaves_with_path(first), jax.tree.leaves(second), strict=True):
        change = f"from {a.dtype}{list(a.shape)} to {b.dtype}{list(b.shape)}"
        fault = f"step changes state{jax.tree_util.keystr(path)} {change}"
        require((a.shape, a.dtype) == (b.shape, b.dtype), fault)
    for name, got, shape, kind in [
        ("legal_actions", view.legal, (game.num_actions,), jnp.bool_),
        ("player", view.player, (), jnp.integer),
        ("rewards", view.rewards, (game.num_players,), jnp.floating),
        ("is_terminal", view.over, (), jnp.bool_),
    ]:
        fault = f"{name} must return {kind.__name__}{list(shape)}, not {got.dtype}{list(got.shape)}"
        require(got.shape == shape and jnp.issubdtype(got.dtype, kind), fault)


@functools.partial(jax.jit, static_argnums=(0, 2))
def _play(game: Game, key: PRNGKeyArray, games: int, script: Any = None) -> tuple[View, Array]:
    """Plays at random, or by `script`, until one step past `max_steps`."""

    def move(states: State, now: tuple[Array, Any]) -> tuple[State, tuple[View, Array]]:
        actions = random_actions(game, now[0], states) if script is None else now[1]
        view = jax.vmap(functools.partial(_view, game))(states)
        return jax.vmap(game.step)(states, actions), (view, actions)

    start_key, moves_key = jax.random.split(key)
    states = jax.vmap(game.init)(jax.random.split(start_key, games))
    return jax.lax.scan(move, states, (jax.random.split(moves_key, game.max_steps + 2), script))[1]


def _check_play(game: Game, seen: View, require: Callable[[Any, str], None]) -> None:
    live, resting = ~seen.over, seen.over[:-1]
    require(seen.player[0] == 0, "player 0 must start")
    require(live[0], "the starting position is already over")
    require(seen.rewards[0] == 0, "the starting position must pay nothing")
    require(
        (seen.player[live] >= 0) & (seen.player[live] < game.num_players), "no such player moves"
    )
    choices = seen.legal.sum(axis=-1)[live]
    require(choices > 0, "a game that is not over has no legal move; add a pass, or end it")
    require(choices <= game.max_legal_actions, "a position has more than max_legal_actions moves")
    require(seen.over[game.max_steps], f"a game is not over after max_steps = {game.max_steps}")
    require(np.isfinite(seen.observation), "an observation is not finite")
    require(seen.rewards[1:][resting] == 0, "a step after the end must pay nothing")
    for name in ("over", "player", "observation"):
        field = getattr(seen, name)
        require(field[1:][resting] == field[:-1][resting], "a step after the end changes the game")
    if game.num_players == 2:
        require(np.abs(seen.rewards.sum(axis=-1)) < 1e-6, "the players' rewards must sum to zero")
        require(np.abs(seen.rewards) <= 1, "rewards must lie between -1 and 1")
        require(seen.rewards[live] == 0, "a two-player game must pay only at its end")


def _check_symmetries(
    game: Game,
    turns: Turns,
    key: PRNGKeyArray,
    seen: View,
    actions: np.ndarray,
    require: Callable[[Any, str], None],
) -> None:
    """A game played with every move turned must be the same game, turned."""
    for which, moves in enumerate(turns.actions):
        fault = f"symmetry {which} is no symmetry"
        require(np.sort(moves) == np.arange(game.num_actions), f"{fault}: it merges moves")
        turned = jax.device_get(_play(game, key, actions.shape[1], moves[actions])[0])
        boards = seen.observation.reshape(*actions.shape, turns.sources.shape[1], -1)
        expected = boards[:, :, turns.sources[which]].reshape(seen.observation.shape)
        live = ~seen.over
        require(turned.legal[live][:, moves] == seen.legal[live], f"{fault}: legal moves differ")
        require(turned.observation[live] == expected[live], f"{fault}: observations differ")
        require(turned.rewards == seen.rewards, f"{fault}: results differ")
