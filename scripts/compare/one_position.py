"""Search in one position: a Thinker against mctx at batch 1, with the same network and rules."""

import statistics
import time
from typing import Annotated, Any

import cyclopts
import jax
import numpy as np

import jaxzero
from jaxzero.api.playing import opponent
from jaxzero.arena.match import Played
from jaxzero.arena.ratings import Score
from jaxzero.arena.table import draw_opening
from jaxzero.play.line import Line

KEY = jax.random.key(0)


def main(
    run: str,
    /,
    *,
    simulations: Annotated[tuple[int, ...], cyclopts.Parameter(consume_multiple=True)] = (
        800,
        3200,
        20_000,
    ),
    positions: int = 9,
    games: int = 400,
    match_simulations: int = 800,
) -> None:
    """Times both sides in turn, from bare roots, and then plays a match at equal time.

    Args:
        run: A run or an export.
        simulations: The budgets to time.
        positions: Random openings to time them on.
        games: Of the match. Each opening is played from both sides.
        match_simulations: mctx's in the match. The Thinker gets the time that mctx's moves took.
    """
    agent = opponent(run, None, None)
    game, thinker = agent.game, jaxzero.Thinker(agent)
    draw = jax.jit(lambda number: draw_opening(game, jax.random.fold_in(KEY, number)).end)
    thinker.warm_up(draw(0))

    def stock(count: int) -> Any:
        peer = agent.with_settings(backend="mctx", simulations=count)
        search = jax.jit(lambda p, state: p.act(KEY, jax.tree.map(lambda x: x[None], state))[0])

        def move(state: Any) -> tuple[int, float]:
            began = time.perf_counter()
            return int(search(peer, state)), time.perf_counter() - began

        move(jax.device_get(draw(0)))
        return move

    for count in simulations:
        peer, times = stock(count), []
        for state in jax.device_get([draw(number) for number in range(positions)]):
            thinker.forget()
            times.append((thinker.think(state, count).seconds, peer(state)[1]))
        ratios = [theirs / ours for ours, theirs in times]
        ours, theirs = count / np.median(times, axis=0)
        print(
            f"{count:>7,} simulations: {ours:,.0f}/s against {theirs:,.0f}/s, "
            f"{statistics.median(ratios):.1f}x ({min(ratios):.1f} to {max(ratios):.1f})",
            flush=True,
        )

    peer, played, spent, made = stock(match_simulations), [], ([], []), 0
    for number in range(games):
        line, side = Line(game, draw(number // 2)), number % 2
        thinker.forget()
        while not (standing := line.standing).over:
            if standing.player == side:
                # The median leaves out the moves on which mctx, having no proofs, digs for long.
                allowed = statistics.median(spent[1][-200:] or [peer(line.state)[1]])
                thought = thinker.think(line.state, seconds=allowed)
                action, seconds, made = thought.action, thought.seconds, made + thought.simulations
            else:
                action, seconds = peer(line.state)
            spent[standing.player != side].append(seconds)
            line.play(action)
        played.append(Played(number, None, np.array(line.actions), standing.result, False))
    if games:
        print(Score.of(played).summary())
        for name, seconds in zip(("Thinker", "mctx"), spent, strict=True):
            print(f"{name}: {1000 * np.median(seconds):.1f} ms a move, {sum(seconds):.0f} s")
        print(f"The Thinker made {made / len(spent[0]):,.0f} simulations a move.")


if __name__ == "__main__":
    cyclopts.run(main)
