"""`jaxzero engine` on a real clock: under python-chess, and against GNU Go."""

import contextlib
import shutil
import sys
import time

import chess
import chess.engine
import cyclopts

from jaxzero.arena.engines.process import Process, find_program

ENGINE = [sys.executable, "-m", "jaxzero", "engine"]
app = cyclopts.App(help=__doc__)


@app.command
def uci(run: str, /, *, games: int = 10, seconds: float = 1, increment: float = 0.1) -> None:
    """Plays a chess run against Stockfish at skill level 0, timing each move from outside."""
    stockfish = shutil.which("stockfish") or "/usr/games/stockfish"
    began = time.monotonic()
    with (
        chess.engine.SimpleEngine.popen_uci([*ENGINE, run], timeout=120) as ours,
        chess.engine.SimpleEngine.popen_uci(stockfish) as theirs,
    ):
        ours.ping()
        print(f"Ready after {time.monotonic() - began:.1f} s")
        theirs.configure({"Skill Level": 0})
        for number in range(games):
            board, left, least = chess.Board(), seconds, seconds
            while not board.is_game_over():
                if board.turn == (number % 2 == 0):
                    clock = {"white_clock": left, "black_clock": left}
                    limit = chess.engine.Limit(**clock, white_inc=increment, black_inc=increment)
                    began = time.monotonic()
                    move = ours.play(board, limit, game=number).move  # An illegal one raises.
                    least = min(least, left := left - (time.monotonic() - began))
                    left += increment
                else:
                    move = theirs.play(board, chess.engine.Limit(nodes=1), game=number).move
                board.push(move)
            verdict = "LOST ON TIME" if least <= 0 else f"the clock never below {least:.3f} s"
            side = ("White", "Black")[number % 2]
            print(f"As {side}: {board.result()} in {board.ply()} plies, {verdict}", flush=True)


@app.command
def gtp(run: str, /, *, games: int = 2, seconds: int = 20) -> None:
    """Plays a go9 run against GNU Go at level 1, and has both score each game."""
    gnugo = "gnugo --mode gtp --level 1 --chinese-rules --positional-superko --capture-all-dead"
    commands = [*ENGINE, run], find_program("gnugo", f"{gnugo} --never-resign")
    with contextlib.ExitStack() as stack:
        both = [stack.enter_context(contextlib.closing(Process(c[0], c, 120))) for c in commands]

        def ask(process: Process, command: str) -> str:
            reply = next(filter(None, process.ask(command)))
            if reply[0] != "=":
                raise process.error(f"answered {command!r} with {reply!r}")
            return reply[1:].strip().lower()

        for number in range(games):
            for process in both:
                for command in ("boardsize 9", "komi 7.5", "clear_board"):
                    ask(process, command)
            ask(both[0], f"time_settings {seconds} 0 0")
            moves, spent = [], [0.0, 0.0]
            while moves[-2:] != ["pass", "pass"]:
                colour, mover = "bw"[len(moves) % 2], (len(moves) + number) % 2
                began = time.monotonic()
                moves.append(ask(both[mover], f"genmove {colour}"))
                spent[mover] += time.monotonic() - began
                ask(both[1 - mover], f"play {colour} {moves[-1]}")
            ours, theirs = (ask(process, "final_score").upper() for process in both)
            print(
                f"As {('Black', 'White')[number % 2]}: {len(moves)} moves in {spent[0]:.1f} of "
                f"{seconds} s. jaxzero scores it {ours}, and GNU Go {theirs}.",
                flush=True,
            )


if __name__ == "__main__":
    app()
