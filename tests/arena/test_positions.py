import bitbully
import chex
import jax
import numpy as np
import pytest

import jaxzero
from jaxzero.arena.players import OnDevice
from jaxzero.arena.positions import read_suite, shipped_suite
from jaxzero.arena.strength import score_against_random, score_suite
from tests.support import NIM, fixed_agent

GAME = jaxzero.make("connect4")
CLEAN = "set,position,best\nx,121212,1\nx,12131,1\ny,4455,3 6\n"


def read(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_suite(GAME, tmp_path / "a.csv")


def test_mistakes_are_counted_by_set(tmp_path):
    always_1 = fixed_agent(GAME, (1.0, *[0.0] * 6), simulations=0)
    score = score_suite(OnDevice("", always_1), read(tmp_path, CLEAN), jax.random.key(0))
    assert score == {"positions": 3, "mistake_rate": 1 / 3, "sets": {"x": 0, "y": 1}}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "My positions, best first\n\n" + CLEAN.replace("\n", "\n,,\n"),
        'Best,POSITION,Set,note\n1,121212,x\n"1",12131,x,hm\n3  6,4455,y',
    ],
)
def test_a_file_as_people_save_it_reads_the_same(tmp_path, text):
    suite, clean = read(tmp_path, text), read(tmp_path, CLEAN)
    chex.assert_trees_all_equal((suite.states, suite.best), (clean.states, clean.best))
    assert suite.sets.tolist() == ["x", "x", "y"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header"),
        ("position,best\n", "no positions"),
        (CLEAN + "\ny,1.2E+11,1", "line 6: Move 2 .* '.' is not a move"),
        (CLEAN + "y,111111,1", "line 5, column 'best': '1' is illegal"),
        (CLEAN + "y,1212121,1", "line 5, .* after the end"),
        (CLEAN + "y,44,", "line 5: .* empty"),
        (CLEAN + "y,4455,3,6", "line 5: more cells"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    with pytest.raises(jaxzero.UsageError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("row", "rows", "limit"),
    [("4,4\n", 250_000, "250,000 lines"), ("4" * 2**20, 64, "64 MiB")],
    ids=["lines", "bytes"],
)
def test_an_oversized_file_is_refused(tmp_path, row, rows, limit):
    with pytest.raises(jaxzero.UsageError, match=f"over the limit of {limit}"):
        read(tmp_path, "position,best\n" + row * rows)


def test_the_shipped_suite_agrees_with_the_solver():
    solver = bitbully.BitBully()
    for row in shipped_suite("connect4").read_text().splitlines()[1::60]:
        _, line, value, best = row.split(",")
        scores = solver.score_all_moves(bitbully.Board([int(c) - 1 for c in line]))
        assert {str(m + 1) for m, s in scores.items() if np.sign(s) == int(value)} == {
            *best.split()
        }


def test_scores_against_random_moves():
    # With two stones, the starter wins by taking both. Always taking one, the agent loses when it
    # starts, and wins half of the rest.
    nim, key = jaxzero.make(NIM, stones=2), jax.random.key(0)
    player = OnDevice("", fixed_agent(nim, (1.0, 0.0, 0.0), simulations=0))
    assert score_against_random(nim, player, key, 4000).share == pytest.approx(0.25, abs=0.02)
