"""Says what a player thinks of one position."""

from typing import Any

import flax.linen as nn
import jax

from jaxzero.agents import Searcher, Thinker, Thought
from jaxzero.agents.thinker import Option
from jaxzero.api.games import position as parse_position
from jaxzero.api.lineup import Entrant, line_up, searcher_of
from jaxzero.errors import UsageError
from jaxzero.games import Drawable, Game, State
from jaxzero.play.advice import advise
from jaxzero.play.clock import Budget
from jaxzero.play.line import Line

_FEW = 2_000  # Up to so many simulations, starting a thinker takes longer than it saves.


def analyze(
    player: Entrant,
    position: str | None = None,
    *,
    simulations: int | None = None,
    seconds: float | None = None,
    game: str | Game | None = None,
    network: str | nn.Module | None = None,
) -> dict[str, Any]:
    """Returns the best move, and the legal moves best first. Values are from the mover's side."""
    agent = searcher_of(line_up([player], game, network).players[0])
    if agent is None:
        raise UsageError(f"{player} has no search to show. Analyze a run, an export or rollouts.")
    budget = Budget.checked(agent, simulations, seconds)
    agent = agent if simulations is None else agent.with_settings(simulations=simulations)
    line = Line(agent.game, parse_position(agent.game, position))
    if not line.legal():
        raise UsageError(f"The game is over in the position {position!r}, so there is no move.")
    if seconds or (agent.settings.simulations > _FEW and Thinker.follows(agent)):
        if not Thinker.follows(agent):
            raise UsageError("--seconds needs a game of two, and PUCT with no noise or rescaling.")
        thinker = Thinker(agent)
        if seconds:
            thinker.warm_up(line.state)
        thought = thinker.think(line.state, *budget)
    else:
        thought = _as_in_a_batch(agent, line)
    board = agent.game.draw(line.state) if isinstance(agent.game, Drawable) else None
    return advise(agent, line.state, thought) | {"board": board}


def _as_in_a_batch(agent: Searcher, line: Line) -> Thought:
    found, legal = jax.device_get(_think(agent, line.state)), set(line.legal().values())
    slots = zip(*(x.tolist() for x in (found.moves, found.visits, found.qvalues)), strict=True)
    options = [Option(a, n, q if n else None) for a, n, q in slots if a in legal]
    chosen = [option for option in options if option.action == found.action]
    others = [option for option in options if option.visits and option not in chosen]
    others.sort(key=lambda option: -option.visits)
    return Thought(chosen + others, float(found.action_value), [], int(found.visits.sum()), 0)


@jax.jit
def _think(agent: Searcher, state: State) -> Any:
    found = agent.think(jax.random.key(0), jax.tree.map(lambda x: x[None], state))
    return jax.tree.map(lambda x: x[0], found)
