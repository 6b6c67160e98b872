"""Says what a player thinks of one position."""

from typing import Any

import flax.linen as nn
import jax
import numpy as np

from jaxzero.api.games import position as parse_position
from jaxzero.api.lineup import Entrant, line_up, searcher_of
from jaxzero.errors import UsageError
from jaxzero.games import Drawable, Game, Notation


def analyze(
    player: Entrant,
    position: str | None = None,
    *,
    simulations: int | None = None,
    game: str | Game | None = None,
    network: str | nn.Module | None = None,
) -> dict[str, Any]:
    """Returns the best move, and the legal moves best first. Values are from the mover's side."""
    agent = searcher_of(line_up([player], game, network).players[0])
    if agent is None:
        raise UsageError(f"{player} has no search to show. Analyze a run, an export or rollouts.")
    agent = agent if simulations is None else agent.with_settings(simulations=simulations)
    rules = agent.game
    state = parse_position(rules, position)
    if rules.is_terminal(state):
        raise UsageError(f"The game is over in the position {position!r}, so there is no move.")
    states = jax.tree.map(lambda x: x[None], state)
    found = jax.tree.map(lambda x: np.asarray(x)[0], agent.think(jax.random.key(0), states))
    legal = np.asarray(rules.legal_actions(state))
    logits = jax.jit(type(agent).judge)(
        agent, states, jax.random.split(jax.random.key(0), 1)
    ).logits
    prior = np.asarray(jax.nn.softmax(logits[0], where=legal))

    def name(action: int) -> str:
        return rules.format_move(state, action) if isinstance(rules, Notation) else str(action)

    slots = zip(found.moves.tolist(), found.visits.tolist(), found.qvalues.tolist(), strict=True)
    used = (slot for slot in slots if slot[0] < rules.num_actions and legal[slot[0]])
    ranked = sorted(used, key=lambda s: (s[0] == found.action, s[1], prior[s[0]]), reverse=True)
    return {
        "best": name(int(found.action)),
        "value": float(found.action_value),
        "moves": [
            {"move": name(a), "prior": float(prior[a]), "visits": n, "value": q if n else None}
            for a, n, q in ranked
        ],
        "board": rules.draw(state) if isinstance(rules, Drawable) else None,
    }
