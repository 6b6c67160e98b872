"""`jaxzero engine` for chess, against python-chess and the UCI specification."""

import contextlib
import random
import re
import subprocess
import sys

import chess
import chess.engine
import pytest

from tests.support import stored_run

MOVE = "([a-h][1-8]){2}[qrbn]?"
INFO = rf"info depth \d+ score (cp|mate) -?\d+ nodes \d+ nps \d+ time \d+ pv( {MOVE})+"


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    run = stored_run(tmp_path_factory.mktemp("chess"), game="chess", **{"network.blocks": 1})
    return [sys.executable, "-m", "jaxzero", "engine", str(run), "--simulations", "7"]


@pytest.fixture(scope="module")
def ask(command):
    """Sends lines, and returns the replies up to one that begins with `until`."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def send(*lines, until="readyok"):
            lines = [*lines, "isready"] if until == "readyok" else lines
            process.stdin.write("".join(f"{line}\r\n" for line in lines).encode("latin-1"))
            process.stdin.flush()
            replies = []
            while not (replies and replies[-1].startswith(until)):
                line = process.stdout.readline()
                assert line, replies
                replies.append(line.decode("ascii").removesuffix("\n"))
            return replies

        yield send
        process.communicate(b"go infinite\nquit\n", timeout=60)
    assert process.returncode == 0


def go(ask, position, limits):
    *_, info, best = ask(f"position {position}", f"go {limits}", until="bestmove")
    assert re.fullmatch(INFO, info) and re.fullmatch(f"bestmove {MOVE}( ponder {MOVE})?", best)
    return info, best.split()[1]


def test_the_handshake_and_what_must_be_ignored(ask):
    name, author, *options, last = ask("joho \t uci ", until="uciok")
    assert name.startswith("id name jaxzero") and author.startswith("id author") and last == "uciok"
    assert all(re.match(r"option name .+ type (spin|check) default ", line) for line in options)
    quiet = "", "xyzzy", "\xff\0", "stop", "ponderhit", "debug on", "register later", "ucinewgame"
    assert ask(*quiet, "setoption name move OVERHEAD value 10") == ["readyok"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("setoption name Hash value 0", "must be 1 to"),
        ("setoption name Colour value red", "no option"),
        ("setoption", "no option"),
        ("position", "takes startpos"),
        ("position fen 8/8/8 w - -", "3 ranks"),
        ("position startpos moves e2e4 e2e4", "illegal"),
        pytest.param("position startpos moves" + " e2e4" * 30_000, "at most", id="long"),
    ],
)
def test_a_bad_command_is_explained_and_no_stale_position_is_searched(ask, line, reason):
    said, _ = ask("position startpos", line)
    assert said.startswith("info string") and reason in said
    best = ask("go nodes 1", until="bestmove")[-1]
    assert (best == "bestmove 0000") == line.startswith("position")


def test_limits(ask):
    for limits, nodes in {"nodes 100": 100, "": 7, "nodes x wtime": 7, "nodes -5": 0}.items():
        assert f" nodes {nodes} " in go(ask, "startpos", limits)[0]
    assert int(go(ask, "startpos", "depth 3")[0].split()[2]) >= 3
    assert go(ask, "startpos", "searchmoves a2a3 a2a5 nodes 50")[1] == "a2a3"
    assert " nodes 0 " in go(ask, "startpos moves e2e4", "wtime 9999999 btime -20")[0]
    info, best = go(ask, "fen 7k/8/5K2/8/8/8/8/R7 w - - 0 1", "mate 2")
    assert "score mate 2" in info and best in ("f6g6", "f6f7")
    assert "score mate -1" in go(ask, "fen 7k/8/6K1/8/8/8/8/R7 b - - 0 1", "movetime 999999")[0]


def test_an_endless_search_waits_to_be_told(ask):
    mate = "position fen 7k/8/6K1/8/8/8/8/R7 w - - 0 1"
    assert "mate 1" in ask(mate, "go infinite", until="info")[-1]
    assert ask() == ["readyok"]
    assert ask("stop", until="bestmove")[-1] == "bestmove a1a8"
    ask("position startpos", "go ponder nodes 9", until="info")
    assert not any(line.startswith("bestmove") for line in ask())
    assert " nodes 9 " in ask("ponderhit", until="bestmove")[-2]


def test_it_plays_on_where_a_draw_is_not_claimed_but_not_after_mate(ask):
    go(ask, "startpos moves" + " g1f3 g8f6 f3g1 f6g8" * 3, "nodes 20")
    go(ask, "fen 7k/8/8/8/8/8/8/KN6 w - - 120 200", "nodes 20")
    mated = "position startpos moves f2f3 e7e5 g2g4 d8h4"
    assert ask(mated, "go", until="bestmove") == ["bestmove 0000"]


def test_python_chess_plays_a_whole_game_on_the_clock(command):
    board, moves = chess.Board(), random.Random(0)
    clock = chess.engine.Limit(white_clock=0.2, black_clock=0.2, white_inc=0.01, black_inc=0.01)
    with contextlib.closing(chess.engine.SimpleEngine.popen_uci(command, timeout=300)) as engine:
        while not board.is_game_over():
            if board.turn == chess.WHITE:
                board.push(moves.choice(list(board.legal_moves)))
            else:
                played = engine.play(board, clock, info=chess.engine.INFO_ALL)
                assert played.move in board.legal_moves and played.info["pv"][0] == played.move
                board.push(played.move)
