"""Random games, move by move beside a referee. `pytest --thorough` plays 2,000 of every kind."""

import functools

import jax
import numpy as np
import pytest

import jaxzero
from tests.games import referees
from tests.games.referees import Spiel
from tests.support import BREAKTHROUGH

# The game's name and options, its referee, how many games to play, and the results they show.
CASES = {
    "othello": ("othello", {}, lambda: Spiel("othello"), 2000, {-1, 0, 1}),
    "gomoku": ("gomoku", {}, lambda: Spiel("mnk(m=15,n=15,k=5)"), 300, {-1, 1}),
    "gomoku 6": ("gomoku", {"size": 6}, lambda: Spiel("mnk(m=6,n=6,k=5)"), 2000, {-1, 0, 1}),
    "hex": ("hex", {}, lambda: referees.Hex(11), 1000, {-1, 1}),
    "hex 3": ("hex", {"size": 3}, lambda: referees.Hex(3), 2000, {-1, 1}),
    "hex 13": ("hex", {"size": 13}, lambda: referees.Hex(13), 50, {-1, 1}),
    "go9": ("go9", {}, lambda: referees.Go(9, 7.5), 500, {-1, 1}),
    "go 3": ("go9", {"size": 3, "komi": 0}, lambda: referees.Go(3, 0.0), 3000, {-1, 0, 1}),
    "go19": ("go19", {}, lambda: referees.Go(19, 7.5), 20, {-1, 1}),
    "checkers": ("checkers", {}, referees.Checkers, 2000, {-1, 1}),
    "the guide's": (BREAKTHROUGH, {}, referees.Breakthrough, 500, {-1, 1}),
    "chess": ("chess", {}, referees.Chess, 120, {-1, 0, 1}),
}


@functools.partial(jax.jit, static_argnums=0)
def look(game, states):
    calls = game.legal_actions, game.list_actions, game.player, game.is_terminal, game.rewards
    return [jax.vmap(call)(states) for call in calls]


def follow(game, states, judges):
    """Returns the results, and how many of the referees' moves a known difference barred."""
    step, random = jax.jit(jax.vmap(game.step)), np.random.default_rng(0)
    playing, results, excused = dict(enumerate(judges)), [], 0
    while playing:
        legal, listed, player, over, rewards = jax.device_get(look(game, states))
        actions = np.zeros(len(legal), np.int32)
        for index, judge in list(playing.items()):
            if judge.stops_early:
                del playing[index]
                continue
            result = judge.result()
            assert over[index] == (result is not None)
            assert rewards[index].tolist() == [result or 0, -(result or 0)]
            if over[index]:
                assert not legal[index].any()
                results.append(playing.pop(index).result())
                continue
            ours, theirs = np.flatnonzero(legal[index]).tolist(), judge.legal()
            assert player[index] == judge.player()
            assert np.sort(listed[index])[: len(ours) + 1].tolist() == [*ours, game.num_actions]
            assert theirs.keys() >= set(ours)
            for barred in theirs.keys() - ours:
                assert judge.excuses(theirs[barred])
                excused += 1
            actions[index] = action = ours[random.integers(len(ours))]
            judge.play(theirs[action])
        states = step(states, actions)
    return results, excused


@pytest.mark.parametrize("case", CASES)
def test_random_games_agree_with_a_referee(case, request):
    name, options, referee, count, expected = CASES[case]
    count = max(count, 2000) if request.config.getoption("thorough") else count
    game = jaxzero.make(name, **options)
    states = jax.vmap(game.init)(jax.random.split(jax.random.key(0), count))
    results, excused = follow(game, states, [referee() for _ in range(count)])
    assert set(results) >= expected
    assert len(results) > 0.8 * count
    assert excused or case != "go 3"


def test_chess_agrees_where_castling_en_passant_promotion_and_repetition_abound():
    fens = 20 * [
        "r3k2r/1P4P1/8/8/8/8/1p4p1/R3K2R w KQkq - 60 1",
        "r3k2r/8/8/8/8/8/8/R3K2R b KQkq - 80 1",
        "4k3/p1p1p1p1/8/KP1P1P1r/Rp1p1p2/8/P1P1P1P1/3b4 b - - 0 1",
        "8/2p1p3/8/K2P3r/1R2p2k/8/3P1P2/8 w - - 0 1",
        "k7/8/p1p1p1p1/P1P1P1P1/8/8/8/7K w - - 0 1",
        "k1b5/1p1p4/1P1P4/8/8/1p1p4/1P1P4/K1B5 w - - 0 1",
    ]
    game = jaxzero.make("chess")
    judges = [referees.Chess(fen) for fen in fens]
    follow(game, game.parse_positions(fens), judges)
    assert any(judge.board.is_repetition(3) for judge in judges)
