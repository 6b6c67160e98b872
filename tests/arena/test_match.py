"""Matches and baselines, with OpenSpiel, python-chess and sgfmill reading the saved games."""

import io
import re

import chess.pgn
import jax
import numpy as np
import pyspiel
import pytest
from scipy import stats
from sgfmill import sgf, sgf_grammar, sgf_moves

import jaxzero
from jaxzero import PlayerError, UsageError
from jaxzero.api.config import Config
from jaxzero.api.parts import Named
from jaxzero.arena.baselines import playout
from jaxzero.arena.players import OnDevice
from jaxzero.games.batch import random_actions
from jaxzero.storage import RunFolder
from tests.support import NIM, TINY, TINY_NET, fixed_agent


def read_lists(path):
    """Returns the first player, the second, the result and the moves of each game, in order."""
    games = re.findall(r"# \d+: (.*) against (.*), (\S+)\n(.*)\n", path.read_text())
    return [(*game[:3], game[3].split()) for game in games]


def leftmost(states):
    return np.argmax(jax.vmap(jaxzero.make("connect4").legal_actions)(states), axis=1)


def test_each_opening_is_played_from_both_sides_and_scored_as_a_referee_does(tiny_run, tmp_path):
    a, path = f"{tiny_run},simulations=2", tmp_path / "new" / "games.txt"
    result = jaxzero.match(a, leftmost, games=60, opening=4, save=path)
    points, sides = [], {}
    for first, second, score, moves in read_lists(path):
        state = pyspiel.load_game("connect_four").new_initial_state()
        for ply, move in enumerate(moves):
            if ply >= 4 and (first, second)[ply % 2] == "leftmost":
                assert int(move) - 1 == state.legal_actions()[0]
            state.apply_action_with_legality_check(int(move) - 1)
        assert state.is_terminal()
        assert score == {1: "1-0", 0: "1/2-1/2", -1: "0-1"}[state.returns()[0]]
        points.append(state.returns()[second == a])
        sides.setdefault("".join(moves[:4]), []).append(first)
    assert [sorted(pair) for pair in sides.values()] == [sorted([a, "leftmost"])] * 30
    assert [result[key] for key in ("wins", "draws", "losses")] == [*map(points.count, (1, 0, -1))]


def test_a_player_against_itself_scores_a_half_in_games_that_differ(tiny_run):
    result = jaxzero.match(tiny_run, tiny_run, games=60, simulations=2)
    # It has no randomness, so the two games of an opening are the same moves.
    assert (result["score"], result["different_games"]) == (0.5, 30)


def test_the_last_games_get_smaller_parts_and_the_same_moves(monkeypatch):
    nim, sizes = jaxzero.make(NIM), []

    class Noting:
        batch_size, effort = 64, 1

        def act(self, key, states):
            sizes.append(len(states.stones))
            return np.asarray(states.stones)

    monkeypatch.setattr("jaxzero.arena.players._EFFORT_TO_COMPILE", 100)
    states = jax.vmap(nim.init)(jax.random.split(jax.random.key(0), 128))
    states, player = states._replace(stones=np.arange(128)), OnDevice("", Noting())
    for rows in ([*range(1, 71)], [5, 99], [5, 99], [5, 99], [*range(20)]):
        assert player.choose(jax.random.key(0), states, np.array(rows)).tolist() == rows
    assert sizes == [64, 64, 64, 16, 16, 64]


def test_runs_of_ones_own_network_meet_those_of_a_built_in_one(tmp_path):
    for name, network in {"own": TINY_NET, "mlp": None}.items():
        folder, named = RunFolder(tmp_path / name), Named(NIM, network)
        config = Config.from_flat(TINY | {"game.name": NIM, "network.name": network or "mlp"})
        game = named.make_game(config)
        blank = game.observe(game.init(jax.random.key(0)))[None]
        with folder.locked():
            folder.write_config(config.model_dump())
            folder.save_generation(
                1, named.make_network(config, game).init(jax.random.key(0), blank)
            )
    players, options = (tmp_path / "own", tmp_path / "mlp"), {"game": NIM, "simulations": 0}
    assert jaxzero.match(*players, network=TINY_NET, **options)["games"] == 400
    with pytest.raises(UsageError, match="Add --network"):
        jaxzero.match(*players, **options)


def test_random_moves_score_as_their_known_chances_say(tmp_path):
    # Random tic-tac-toe is drawn 8 times in 63, and won by the starter 737 times in 1,260.
    result = jaxzero.match(
        "random", "Random", game="tictactoe", games=3002, opening=0, save=tmp_path / "a"
    )
    assert result["games"] == 3002
    assert result["score_low"] < 0.5 < result["score_high"]
    assert result["draws"] / 3002 == pytest.approx(8 / 63, abs=0.02)
    starters = np.mean([game[2] == "1-0" for game in read_lists(tmp_path / "a")])
    assert starters == pytest.approx(737 / 1260, abs=0.025)


def test_the_seed_decides_the_games():
    results = [jaxzero.match("random", "random", game=NIM, seed=seed) for seed in (1, 1, 2)]
    assert results[0] == results[1] != results[2]


def test_a_playout_is_worth_its_known_mean_to_the_mover():
    game = jaxzero.make("tictactoe")
    states = game.parse_positions([""] * 4000 + ["a1 b1 a2 b2 c1 c2 c3"] * 2000)
    values = jax.jit(playout, static_argnums=0)(game, jax.random.key(0), states)
    assert values[:4000].mean() == pytest.approx((737 - 363) / 1260, abs=0.04)
    # O wins with b3, or plays a3 and draws.
    assert values[4000:].mean() == pytest.approx(0.5, abs=0.04)


def test_random_moves_are_uniform():
    game = jaxzero.make("gomoku")
    states = jax.tree.map(lambda x: x.repeat(50_000, 0), game.parse_positions(["a15 h8"]))
    actions = jax.jit(random_actions, static_argnums=0)(game, jax.random.key(0), states)
    counts = np.bincount(actions, minlength=225)
    assert counts[0] == counts[112] == 0
    assert stats.chisquare(np.delete(counts, [0, 112])).pvalue > 0.01


def test_rollouts_finds_the_moves_that_minimax_does():
    mistakes = [
        jaxzero.evaluate(p, game="tictactoe")["mistake_rate"] for p in ("random", "rollouts")
    ]
    assert mistakes[0] > 0.4
    assert mistakes[1] < 0.02


def test_a_tournament_ranks_players_of_known_order():
    nim = jaxzero.make(NIM)
    stones = lambda states: np.argmax(jax.vmap(nim.observe)(states), axis=1)  # noqa: E731

    def perfect(states):
        return np.maximum(stones(states) % 4, 1) - 1

    timid = fixed_agent(nim, (1.0, 0.0, 0.0), simulations=0)
    result = jaxzero.rate(perfect, "random", timid)
    elo = {player["name"]: player for player in result["players"]}
    assert (result["anchor"], elo["random"]["elo"]) == ("random", 0)
    assert elo["perfect"]["elo_low"] > max(0, elo["agent"]["elo_high"])
    assert [match["games"] for match in result["matches"]] == [200] * 3


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda states: np.zeros(len(states.player), int), "chose the illegal action 0"),
        (lambda states: np.full(len(states.player), 9), "chose the illegal action 9"),
        (lambda states: 3, r"a whole number for each of 2 positions, not int64\[\]"),
    ],
)
def test_a_function_that_moves_badly_is_named(function, message):
    with pytest.raises(PlayerError, match=f"<lambda> .*{message}"):
        jaxzero.match(function, "random", game="tictactoe", games=2, opening=0)


def test_a_saved_file_is_never_overwritten(tmp_path):
    (tmp_path / "a").write_text("mine")
    with pytest.raises(UsageError, match="already exists"):
        jaxzero.match("random", "random", game=NIM, save=tmp_path / "a")
    assert (tmp_path / "a").read_text() == "mine"


def test_ctrl_c_keeps_the_finished_games(tmp_path):
    def stop(done, total, moves):
        if done:
            raise KeyboardInterrupt

    result = jaxzero.match("random", "random", game=NIM, save=tmp_path / "a", on_progress=stop)
    assert not result["finished"]
    assert 0 < result["games"] == len(read_lists(tmp_path / "a")) < 400


def awkward(game, name):
    def player(states):
        return mover(jax.random.key(next(turns)), states)

    mover, turns = jax.jit(lambda key, s: random_actions(game, key, s)), iter(range(10**6))
    player.__name__ = name
    return player


def test_pgn_is_what_python_chess_would_write(tmp_path):
    name = 'a "b" \\ c\nd'
    a = awkward(jaxzero.make("chess"), name)
    jaxzero.match(a, a, game="chess", games=40, opening=0, save=tmp_path / "a.pgn")
    texts = (tmp_path / "a.pgn").read_text().split("[Event")[1:]
    assert len(texts) == 40
    for text in texts:
        game = chess.pgn.read_game(io.StringIO("[Event" + text))
        assert not game.errors
        assert '"a \\"b\\" \\\\ c d"]\n' in text
        again = game.accept(chess.pgn.StringExporter(headers=False))
        assert text.partition("\n\n")[2].split() == again.split()
        board = game.end().board()
        assert game.headers["Result"] == (board.result() if board.is_checkmate() else "1/2-1/2")
    assert all(re.search(sign, "".join(texts)) for sign in ("#", "=N", r"N[1-8]x?[a-h]", "O-O"))


def test_sgf_is_read_and_scored_by_sgfmill(tmp_path):
    game = jaxzero.make("go9", size=5, komi=2)
    jaxzero.match(awkward(game, "a]\\"), "random", game=game, games=20, save=tmp_path / "a.sgf")
    trees = sgf_grammar.parse_sgf_collection((tmp_path / "a.sgf").read_bytes())
    assert len(trees) == 20
    for record in map(sgf.Sgf_game.from_coarse_game_tree, trees):
        assert {record.get_player_name(colour) for colour in "bw"} == {"a]\\", "random"}
        board, moves = sgf_moves.get_setup_and_moves(record)
        for colour, point in moves:
            if point:
                board.play(*point, colour)
        lead = board.area_score() - record.get_komi()
        assert record.root.get("RE") == (f"{'BW'[lead < 0]}+{abs(lead):g}" if lead else "0")


def test_saved_moves_can_be_given_as_a_position(tmp_path):
    # In checkers, names depend on the mover and on the position, and a player may move twice.
    game = jaxzero.make("checkers")
    jaxzero.match("random", "random", game=game, games=10, save=tmp_path / "a")
    games = read_lists(tmp_path / "a")
    ends = game.parse_positions([" ".join(moves) for *_, moves in games])
    paid = jax.vmap(game.rewards)(ends)[:, 0].tolist()
    assert jax.vmap(game.is_terminal)(ends).all()
    assert [{"1-0": 1, "1/2-1/2": 0, "0-1": -1}[score] for _, _, score, _ in games] == paid
