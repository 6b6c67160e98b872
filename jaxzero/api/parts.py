"""Builds the game, the network and the player that a config describes."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxzero.agents import Agent, Planner, Reflex, Solver
from jaxzero.api.config import PlayerConfig
from jaxzero.api.games import as_game, make
from jaxzero.api.user_code import class_name, import_class, is_user_code, name_of
from jaxzero.errors import UsageError, unknown
from jaxzero.games import CellMoves, ColumnMoves, Game, ManySizes, OneHot, Owned
from jaxzero.games.symmetry import reflections
from jaxzero.networks import NETWORKS, ActorCritic, Model, Network, NetworkSettings, Weights
from jaxzero.networks.matmul import fastest_dtype


@dataclasses.dataclass(frozen=True)
class Named:
    """The user's own game and network, as far as the caller has named or passed them.

    A stored run or export says which it used, but that alone never makes jaxzero import them.
    """

    game: str | Game | None = None
    # A list is for several players: each takes the module of its class's name, if it needs one.
    network: str | nn.Module | Sequence[str | nn.Module] | None = None

    def _resolve(self, kind: str, stored: str) -> Any:
        given = getattr(self, kind)
        if isinstance(given, list | tuple):
            names = [class_name(x if isinstance(x, str) else name_of(x)) for x in given]
            given = dict(zip(names, given, strict=True)).get(class_name(stored))
        if not is_user_code(stored):
            if isinstance(given, str) and given.strip().lower() != stored.lower():
                raise UsageError(f"The {kind} here is {stored!r}, not {given!r}.")
            return stored
        if given is None:
            raise UsageError(
                f"This uses your own {kind}, which is imported only when you name it. "
                f"Add --{kind} {stored} (in Python, {kind}=...)."
            )
        return given

    def make_game(self, config: PlayerConfig) -> Game:
        game = self._resolve("game", config.game.name)
        return make(game, **config.game.options) if isinstance(game, str) else as_game(game)

    def make_network(self, config: PlayerConfig, game: Game, **offered: Any) -> Network | Model:
        """`offered` are arguments, such as dtype, for a module that has fields of those names."""
        module = self._resolve("network", config.network.name)
        settings = config.network
        _check_fit(config, game)
        heads = (*settings.heads, *(["q"] if config.method == "searchfree" else []))
        if isinstance(module, str):
            offered |= board_facts(game) | {"extra_heads": heads}
            offered["one_hot"] = (
                isinstance(game, OneHot) and game.one_hot and not settings.normalize
            )
            module = _build(module, settings, game, offered)
        if config.method == "muzero":
            return Model.of(module, observation_of(game).shape[1:], game.num_players, config.model)
        if config.method in ("ppo", "puzzle"):
            # Search needs a value between -1 and 1. Anywhere else, returns may be of any size.
            scaled = {"observations": settings.normalize, "returns": bool(search_faults(game))}
            names = tuple(name for name, wanted in scaled.items() if wanted)
            return ActorCritic(module, game.num_actions, (), settings.separate, names)
        return Network(module, game.num_actions, heads)


def _check_fit(config: PlayerConfig, game: Game) -> None:
    name, shape = config.network.name, observation_of(game).shape[1:]
    if config.method == "muzero" and (name not in ("mlp", "resnet") or config.network.heads):
        raise UsageError(
            "MuZero builds its three networks from network=mlp or network=resnet, with no reply "
            "or ownership head."
        )
    if config.method in ("ppo", "puzzle") and (heads := config.network.heads):
        raise UsageError(f"{config.method} has no targets for network.{heads[0]}. Set it false.")
    if config.method != "ppo" and (config.network.separate or config.network.normalize):
        raise UsageError("network.separate and network.normalize are for method=ppo alone.")
    if name in NETWORKS.keys() - {"mlp"} and len(shape) != 3:
        raise UsageError(
            f"network={name} needs observations of [rows, columns, planes], not {list(shape)}. "
            "Use network=mlp."
        )
    if name == "mirrored" and len(reflections(game)) < 2:
        raise UsageError(
            "network=mirrored needs a game of one size that has a reflection among its "
            f"symmetries, and {config.game.name} is none. Use network=mlp."
        )
    if name == "columns" and game.num_actions != shape[1]:
        raise UsageError(
            f"network=columns needs one move for each column, but {config.game.name} has "
            f"{game.num_actions} for {shape[1]}. Use network=mlp or network=nested."
        )
    if config.network.ownership and not (isinstance(game, Owned) and len(shape) == 3):
        raise UsageError(
            "network.ownership needs a board game with an ownership method, as Go and Othello "
            f"have. {config.game.name} has none."
        )


def _build(name: str, settings: NetworkSettings, game: Game, offered: dict[str, Any]) -> nn.Module:
    if is_user_code(name):
        kind = import_class(name, nn.Module)
    elif name in NETWORKS:
        sizes = {"width": settings.width, "blocks": settings.blocks}
        if name == "columns":
            sizes["rows"] = observation_of(game).shape[1]
        kind, offered = NETWORKS[name], offered | sizes
    else:
        raise unknown("network", name, NETWORKS)
    fields = {field.name: field for field in dataclasses.fields(kind)}
    arguments = {key: value for key, value in offered.items() if key in fields}
    for key, value in settings.options.items():
        if key not in fields.keys() - offered - {"name", "parent"}:
            raise unknown(f"option of {name}:", key, fields.keys() - offered - {"name", "parent"})
        arguments[key] = tuple(value) if isinstance(value, list) else value
    try:
        return kind(**arguments)
    except TypeError as error:
        raise UsageError(
            f"{name} cannot be built: {error}. Set it as network.options.NAME."
        ) from None


def board_facts(game: Game) -> dict[str, Any]:
    """Returns what a network may need to know of how a game's actions follow its board."""
    mirrors = reflections(game)
    return {
        "cell_mirrors": tuple(tuple(mirror.cells.tolist()) for mirror in mirrors),
        "action_mirrors": tuple(tuple(mirror.actions.tolist()) for mirror in mirrors),
        "num_actions": game.num_actions,
        "moves_per_cell": game.moves_per_cell if isinstance(game, CellMoves) else 0,
        "landing_plane": game.landing_plane if isinstance(game, ColumnMoves) else None,
        "board_plane": game.board_plane if isinstance(game, ManySizes) else None,
    }


def observation_of(game: Game) -> jax.ShapeDtypeStruct:
    """Returns the shape and type of a batch of one observation."""
    return jax.eval_shape(lambda: game.observe(game.init(jax.random.key(0)))[None])


def weight_shapes(game: Game, network: Network | Model) -> Weights:
    """Also checks that the network's outputs fit the game."""
    observations = observation_of(game)
    weights = jax.eval_shape(lambda x: network.init(jax.random.key(0), x), observations)
    jax.eval_shape(network.predict, weights, observations)
    return weights


def search_faults(game: Game) -> list[str]:
    """Names whatever keeps a search of the game's own rules from being sound."""
    faults = {
        "chance": game.has_chance,
        "hidden information": not game.has_chance and game.has_hidden_information,
        f"{game.num_players} player{'s' * (game.num_players != 1)}": game.num_players != 2,
    }
    return [fault for fault, present in faults.items() if present]


def check_searchable(game: Game, name: str, searcher: str = "Search", advice: str = "") -> None:
    if faults := search_faults(game):
        raise UsageError(
            f"{name} has {' and '.join(faults)}. {searcher} needs two players who see everything, "
            "and moves whose results are certain: it takes the position to be the whole truth, "
            f"and one side's gain to be the other's loss. {advice}".strip()
        )


def training_dtype(config: PlayerConfig) -> Any:
    precision = config.network.precision
    return fastest_dtype() if precision == "auto" else jnp.dtype(precision)


def make_agent(
    config: PlayerConfig, weights: Weights, game: Game, network: Network | Model
) -> Agent:
    kind: Any = {"muzero": Planner, "puzzle": Solver}.get(config.method, Agent)
    if config.method in ("ppo", "searchfree") and search_faults(game):
        kind = Reflex
    return kind(weights, game, network, config.play, config.tactics)
