"""Settings that a config leaves open, worked out from its game and its method."""

import math

import jax
import jax.numpy as jnp

from jaxzero.api.config import Config, Flat, is_bare_game
from jaxzero.api.parts import Named, observation_of, search_faults
from jaxzero.api.user_code import is_user_code
from jaxzero.errors import UsageError
from jaxzero.games import Game, Puzzle
from jaxzero.games.check import check_game
from jaxzero.games.from_gym import GymTask

_FOR_PUZZLES: Flat = {
    "selfplay.games": 2048,
    "selfplay.moves": 20,
    "optimizer.batch": 2048,
    "optimizer.epochs": 1,
    "optimizer.muon_rate": 0.02,
    "optimizer.value_weight": 0.5,
    "monitor.evaluate_every": 100,
    "play.proofs": False,  # They take a reward of 1 to be the most that a game can pay.
    "play.exploration": 4.0,
}


def new_config(source: str, asked: Flat, game: str | Game | None = None) -> Config:
    """Returns a new run's settings, having checked the user's own game, if it has one."""
    rough = Config.unchecked(asked)
    rules = Named(game or rough.game.name).make_game(rough)
    if is_user_code(rough.game.name) and not isinstance(rules, GymTask):
        check_game(rules)
    method = rough.method
    if "method" not in asked and search_faults(rules):
        method = "puzzle" if isinstance(rules, Puzzle) else "ppo"
    sized: Flat = {"method": method}
    if is_bare_game(source):
        sized |= _for_game(rules, rough.profile)
        if method == "muzero":  # A sample is a whole stretch of moves.
            sized["optimizer.batch"] //= 2
    if method == "ppo":
        sized |= _for_ppo(rules, rough.profile)
    elif method == "searchfree":
        sized |= _for_searchfree(rough.profile)
    if method == "muzero" and rules.num_players == 1:  # Returns may be of any size.
        sized |= {"search.rescale_values": True, "search.value_scale": 0.04}
        sized |= {"play.rescale_values": True, "play.exploration": 1.25}
    elif method == "puzzle":
        sized |= _FOR_PUZZLES
    elif search_faults(rules):
        sized["play.simulations"] = 0
    # The store and the batch give way to the sizes that were asked for.
    rough = Config.unchecked(sized | asked)
    fresh = rough.selfplay.frames
    if is_bare_game(source):
        sized["replay.positions"] = max(sized["replay.positions"], fresh)
    if not rough.replays:
        sized["optimizer.batch"] = min(sized["optimizer.batch"], fresh)
    return Config.from_flat(sized | asked)


def check_shares(config: Config, devices: int) -> None:
    sizes = {"selfplay.games": config.selfplay.games, "optimizer.batch": config.optimizer.batch}
    for key, size in sizes.items():
        if size % devices:
            raise UsageError(
                f"{key} = {size} cannot be shared evenly by {devices} devices. "
                f"Use {key}={size + -size % devices}, or fewer --devices."
            )


def _for_game(game: Game, profile: str) -> Flat:
    state = jax.eval_shape(lambda: game.without_history(game.init(jax.random.key(0))))
    # A stored sample is a state, and a move and a weight for each slot.
    sample_bytes = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(state))
    sample_bytes += 6 * game.max_legal_actions
    numbers = observation_of(game).size + game.num_actions  # Into the network and out of it.
    width = 64 if numbers < 40 else 128 if numbers < 80 else 256
    # News of a result travels back `moves` plies an iteration at most, so long games need more.
    moves, lookahead = (16, 0.85) if game.max_steps <= 50 else (64, 0.95)
    fresh, batch = (2048, 256) if numbers < 40 or numbers > 4096 else (8192, 1024)
    games, positions = fresh // moves, min(2**28 // sample_bytes, 32 * fresh)  # 256 MB at most.
    if profile == "gpu":
        width, games, batch, positions = 2 * width, 16 * games, 4 * batch, 16 * positions
    # Where a search sees few of the moves, the policy must keep more of what it has learned.
    sharper = {"search.prior_scale": 0.9, "search.value_scale": 0.5}
    search: Flat = sharper if game.max_legal_actions > 16 else {}
    return search | {
        "network.width": width,
        "selfplay.games": games,
        "selfplay.moves": moves,
        "selfplay.opening": min(game.max_steps // 3, 8),
        "targets.lookahead": lookahead,
        "replay.positions": positions,
        "optimizer.batch": batch,
        "optimizer.updates": 8,
        "monitor.evaluate_every": 50 if game.max_steps <= 100 else 200,
    }


def _for_searchfree(profile: str) -> Flat:
    games, batch = (256, 2048) if profile == "cpu" else (4096, 4096)
    return {
        "selfplay.games": games,
        "selfplay.moves": 64,
        "targets.lookahead": math.exp(-1 / 8),
        "optimizer.batch": batch,
        "optimizer.epochs": 1,
        "optimizer.muon_rate": 0.02,
    }


def _for_ppo(game: Game, profile: str) -> Flat:
    seen, alone = observation_of(game), game.num_players == 1
    games, batch = (128, 1024) if profile == "cpu" else (4096, 4096)
    sizes: Flat = {
        "selfplay.games": games,
        "selfplay.moves": 64,
        "targets.lookahead": 0.9,
        "optimizer.batch": batch,
        "optimizer.epochs": 1,
        "optimizer.muon_rate": 0.01,
        "optimizer.learning_rate": 0.001,
        "optimizer.value_weight": 0.5 if alone else 3.0,
        "ppo.discount": 0.99 if alone else 1.0,
    }
    if alone:
        sizes |= {"selfplay.opening": 0, "network.normalize": seen.dtype != jnp.bool_}
    # A few measurements make a small network, which gains from many steps on the same moves.
    if alone and seen.size + game.num_actions < 40:
        sizes |= {
            "network.width": 64,
            "network.blocks": 1,
            "network.separate": True,
            "network.precision": "float32",
            "selfplay.games": 32,
            "targets.lookahead": 0.95,
            "optimizer.name": "adam",
            "optimizer.batch": 256,
            "optimizer.epochs": 4,
            "optimizer.clip_norm": 0.5,
        }
    if isinstance(game, GymTask):  # Its steps are slow, so each is learned from several times.
        sizes |= {"selfplay.games": 32, "optimizer.batch": 256, "optimizer.epochs": 4}
        sizes |= {"monitor.evaluate_every": 25}
    return sizes
