"""The GTP engine, against its specification and GNU Go."""

import contextlib
import io
import shutil

import pytest

import jaxzero
from jaxzero.arena.engines.process import Process, find_program
from jaxzero.games.go.handicap import fixed_handicap
from jaxzero.play.clock import Budget, GoClock, allot
from jaxzero.play.gtp import GtpEngine
from tests.support import fixed_agent

REQUIRED = """protocol_version name version known_command list_commands quit boardsize clear_board
komi play genmove"""


def engine(name, **options):
    out = io.StringIO()
    speaker = GtpEngine(fixed_agent(jaxzero.make(name, **options)), Budget(30), out)

    def ask(text):
        start = out.tell()
        speaker.run(io.StringIO(f"{text}\n"))
        *replies, rest = out.getvalue()[start:].split("\n\n")
        assert not rest
        return "|".join(reply.rstrip(" ") for reply in replies)

    return ask


@pytest.fixture(scope="module")
def go7():
    return engine("go9", size=7)


@pytest.fixture
def go(go7):
    assert go7("clear_board\ntime_settings 0 1 0") == "=|="
    return go7


@pytest.fixture
def gnugo():
    if not shutil.which("gnugo", path="/usr/games"):
        pytest.skip("GNU Go is not installed.")
    words = "gnugo --mode gtp --level 1 --seed 1 --chinese-rules --capture-all-dead --never-resign"
    with contextlib.closing(Process("gnugo", find_program("gnugo", words), 60)) as process:
        yield lambda command: next(filter(None, process.ask(command)))


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        ("\n \t\n# a remark\n7\tpro\x01tocol_version\r # another", "=7 2"),
        ("12 dance\n13\nNAME", "?12 unknown command|?13 unknown command|? unknown command"),
        ("known_command undo\nknown_command dance", "= true|= false"),
        ("boardsize 7\nboardsize 9\nboardsize -1", "=|? unacceptable size|? syntax error"),
        ("komi 7.5\nkomi nan\nkomi", "=|? syntax error|? syntax error"),
        ("play b\nplay red a1\nplay b 11\ngenmove", "|".join(["? syntax error"] * 4)),
        ("play B d4\nplay WHITE D4\nplay w h1", "=|? illegal move|? illegal move"),
        ("play b a2\nplay b b1\nplay w a1\nplay b a1", "=|=|? illegal move|="),
        ("play w a1\nplay b a2\nplay b b1\nfinal_status_list alive", "=|=|=|= A2 B1"),
        ("play b pass\nplay w pass\nfinal_score\nplay b d4\nfinal_score", "=|=|= W+7.5|=|= B+41.5"),
        ("undo\nplay w a1\nundo\nplay w a1\nundo\nundo", "? cannot undo|=|=|=|=|? cannot undo"),
        (
            "fixed_handicap 5\nfixed_handicap 2\nundo",
            "? invalid number of stones|= C3 E5|? cannot undo",
        ),
        (
            "set_free_handicap a1 a1\nset_free_handicap a1 pass",
            "? bad vertex list|? bad vertex list",
        ),
        ("set_free_handicap a1 b2\nplace_free_handicap 6", "=|? board not empty"),
        ("time_settings 1 2\ntime_left b 1 0\ntime_left x 1 0", "? syntax error|=|? syntax error"),
        ("final_status_list dead\nfinal_status_list ill", "=|? syntax error"),
        pytest.param(f"3 play {'b' * 200_000}\nname", "?3 line too long|= jaxzero", id="long"),
        ("quit\nname", "="),
    ],
)
def test_commands_get_the_specified_answers(go, said, answer):
    assert go(said) == answer


def test_it_lists_the_required_commands_and_reg_genmove_changes_nothing(go):
    assert set(REQUIRED.split()) <= set(go("list_commands").split())
    board = go("showboard")
    assert go("reg_genmove w").startswith("= ") and go("showboard") == board


def test_a_game_goes_on_past_the_rules_own_limit_with_ko_intact(go):
    go("play b pass\nplay w pass\n" * 60)
    ko = "play b a2\nplay b b1\nplay w b2\nplay w a3\nplay w a1\nplay b a2"
    assert go(ko) == "=|=|=|=|=|? illegal move"


def test_a_game_against_gnu_go_is_scored_alike(go, gnugo):
    assert gnugo("boardsize 7") == gnugo("komi 7.5") == go("time_settings 1 0 0") == "="
    moves = []
    while moves[-2:] != ["pass", "pass"]:
        colour, (mover, other) = "bw"[len(moves) % 2], (go, gnugo)[:: (-1) ** len(moves)]
        moves.append(mover(f"genmove {colour}")[2:].lower())
        assert other(f"play {colour} {moves[-1]}") == "="
    for colour in ("black", "white"):
        for stone in gnugo(f"list_stones {colour}")[2:].split():
            assert stone in go("final_status_list alive").split()
    assert go("final_score")[:4] == gnugo("final_score")[:4]


def test_fixed_handicaps_are_gnu_go_s(gnugo):
    for size in range(6, 20):
        names = jaxzero.make("go9", size=size).grid.cell_names()
        for stones in range(1, 11):
            gnugo(f"boardsize {size}")
            theirs = gnugo(f"fixed_handicap {stones}")
            expected = set(theirs[1:].split()) if theirs[0] == "=" else set()
            assert {names[cell] for cell in fixed_handicap(size, stones)} == expected


def test_hex():
    ask = engine("hex", size=2)
    assert ask("boardsize 2 2\nplay b a1\nplay w swap-pieces\nplay b a1") == "=|=|=|? illegal move"
    assert ask("known_command fixed_handicap\nfinal_score") == "= false|? cannot score"
    assert ask("genmove w\nfinal_score\ngenmove b") == "= b1|= W+|= pass"


def test_othello():
    ask = engine("othello")
    assert ask("play b pass\nplay b f5\nfinal_score") == "? illegal move|=|= B+3"
    assert ask("play b d3\nfinal_score\ngenmove w") == "=|= B+6|= pass"


def test_a_clock_never_runs_out_however_long_the_game():
    left = 1.0
    for _ in range(500):
        left -= allot(left, 0.1) + 0.02
        assert left > 0
        left += 0.1
    clock, main, period, owed = GoClock(20, 10, 5).rewound(), 20, 10, 5
    for _ in range(200):
        clock.spend(spent := clock.allot())
        if (main := main - spent) < 0:
            period, owed, main = period + main, owed - 1, 0
            assert period > 0
            period, owed = (period, owed) if owed else (10, 5)
    assert spent > 1
