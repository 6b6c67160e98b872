"""Settings for a game that has no config, worked out from its sizes."""

import jax

from jaxzero.api.config import Config, Flat, is_bare_game
from jaxzero.api.parts import Named, observation_of
from jaxzero.api.user_code import is_user_code
from jaxzero.games import Game
from jaxzero.games.check import check_game


def new_config(source: str, asked: Flat, game: str | Game | None = None) -> Config:
    """Returns a new run's settings, having checked the user's own game, if it has one."""
    # The store's size is checked once the defaults are in.
    rough = Config.from_flat(asked | {"replay.positions": 2**31 - 1})
    if is_user_code(rough.game.name) or is_bare_game(source):
        rules = Named(game or rough.game.name).make_game(rough)
        if is_user_code(rough.game.name):
            check_game(rules)
        if is_bare_game(source):
            asked = _defaults(rules, rough) | asked
    return Config.from_flat(asked)


def _defaults(game: Game, asked: Config) -> Flat:
    state = jax.eval_shape(lambda: game.without_history(game.init(jax.random.key(0))))
    # A stored sample is a state, and a move and a weight for each slot.
    sample_bytes = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(state))
    sample_bytes += 6 * game.max_legal_actions
    numbers = observation_of(game).size + game.num_actions  # Into the network and out of it.
    width = 64 if numbers < 40 else 128 if numbers < 80 else 256
    games, batch = (128, 256) if numbers < 40 or numbers > 4096 else (512, 1024)
    positions = min(2**28 // sample_bytes, 64 * 16 * games)  # 256 MB, or 64 iterations.
    if asked.profile == "gpu":
        width, games, batch, positions = 2 * width, 8 * games, 4 * batch, 8 * positions
    return {
        "network.width": width,
        "selfplay.games": games,
        "selfplay.opening": min(game.max_steps // 3, 8),
        "replay.positions": max(positions, max(games, asked.selfplay.games) * asked.selfplay.moves),
        "optimizer.batch": batch,
        "optimizer.updates": 8,
        "monitor.evaluate_every": 50 if game.max_steps <= 100 else 200,
    }
