"""The commands. Each imports the API only when it runs, so that `--help` does not load JAX."""

import dataclasses
import functools
import signal
import sys
import time
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import jaxzero
from jaxzero.cli import display
from jaxzero.cli.app import Json, Own, app, report, working
from jaxzero.cli.cluster import Cluster
from jaxzero.errors import PlayerError, UsageError


@Parameter(name="*")
@dataclasses.dataclass
class Contest:
    game: str | None = None
    """Needed if no player is a run or an export, as in hex or hex,size=7; or your FILE.py:Class."""
    seed: int = 0
    """Decides the openings, and whatever else is random."""
    simulations: int | None = None
    """For each player that searches and has no such option of its own."""
    opening: int | None = None
    """Random moves before the players take over. By default, a few."""
    save: Path | None = None
    """A new file for the games: PGN for chess, SGF for Go, and else lists of moves."""
    network: list[str] | None = None
    """Your own Linen module, as FILE.py:Class, if a run uses one. Repeat it for several."""


def _split_words(words: Sequence[str]) -> tuple[str | None, dict[str, Any]]:
    """Reads [CONFIG] [KEY=VALUE ...]. A value is TOML where it can be, and else plain text."""
    config, overrides = None, {}
    for index, word in enumerate(words):
        key, equals, text = word.partition("=")
        if index == 0 and (not equals or Path(word).is_file()):
            config = word
        elif not equals:
            raise UsageError(f"Expected KEY=VALUE, as in search.simulations=8, not {word!r}.")
        else:
            try:
                overrides[key] = tomllib.loads(f"value = {text}")["value"]
            except tomllib.TOMLDecodeError:
                overrides[key] = text
    return config, overrides


@app.command
def train(
    *words: Annotated[str, Parameter(name="CONFIG KEY=VALUE")],
    out: Path | None = None,
    minutes: float | None = None,
    iterations: int | None = None,
    seed: int | None = None,
    profile: Literal["cpu", "gpu"] | None = None,
    devices: int | None = None,
    init_from: str | None = None,
    cluster: Cluster | None = None,
    own: Own | None = None,
    as_json: Json = False,
) -> None:
    """Train a player. The same command again resumes, and Ctrl-C saves.

    Args:
        words: A shipped config, a TOML or JSON file or a game (default: connect4), then settings
            such as search.simulations=8.
        out: The run's folder. By default it is named from the config, settings and seed.
        minutes: The run's total time, compiling included.
        iterations: The run's total iterations.
        seed: Decides everything random.
        profile: Whether the config's gpu table applies. By default it follows the device.
        devices: How many devices to use on each host. By default, all.
        init_from: A run or an export whose weights a new run starts from.
    """
    started = time.monotonic()
    config, overrides = _split_words(words)
    with (
        working(devices),
        (cluster or Cluster()).joined() as leads,
        display.TrainingDisplay() as shown,
    ):
        result = jaxzero.train(
            config,
            out=out,
            minutes=minutes,
            iterations=iterations,
            seed=seed,
            overrides=overrides,
            profile=profile,
            devices=devices,
            init_from=init_from,
            on_start=shown.start,
            on_metrics=shown.update,
            on_warning=shown.warn,
            started=started,
            **vars(own or Own()),
        )
    with working():
        if leads and result["finished"] and not as_json and "solved_rate" not in result:
            print("Measuring its strength. The run is saved.", file=sys.stderr)
            # Whole games cost far more than a suite's positions.
            brief: dict[str, Any] = {"simulations": min(shown.simulations, 32), "games": 128}
            brief = {} if "mistake_rate" in result else brief
            result["with_search"] = jaxzero.evaluate(result["out"], **brief, **shown.own_code)
    if leads or as_json:
        report(result, as_json, display.ending(result, shown.own_code))
    if not result["finished"]:
        sys.exit(130)


@app.command(name="eval")
def evaluate(
    player: str,
    /,
    *,
    positions: Path | None = None,
    games: int | None = None,
    simulations: int | None = None,
    gif: Path | None = None,
    own: Own | None = None,
    as_json: Json = False,
) -> None:
    """Score a player's moves against known best moves, or its episodes of a task.

    Args:
        player: As for match. Search settings may follow: RUN,method=gumbel.
        positions: A CSV file with the columns position and best, or EPD for chess. By default,
            the game's own suite; a game without one is played against random moves.
        games: Play this many games against random moves instead, or this many episodes.
        simulations: For each move. With 0 the network plays alone.
        gif: A new file that shows one episode, or one game against itself.
    """
    with working():
        result = jaxzero.evaluate(
            player, positions, simulations=simulations, games=games, gif=gif, **vars(own or Own())
        )
    report(result, as_json, display.evaluation(result))


def _contest(hold: Callable[..., dict[str, Any]], as_json: bool, words: Callable[..., str]) -> None:
    """Shows progress, and the result as far as it got, whatever ends the games."""
    # Left to itself, SIGTERM would leave engines running.
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with working(), display.GamesDisplay() as shown:
            result = hold(on_progress=shown.update)
    except PlayerError as error:
        if error.result:
            report(error.result, as_json, words(error.result))
        raise
    finally:
        signal.signal(signal.SIGTERM, usual)
    report(result, as_json, words(result))
    if not result["finished"]:
        sys.exit(130)


@app.command
def match(
    a: str,
    b: str,
    /,
    *,
    games: int | None = None,
    contest: Contest | None = None,
    as_json: Json = False,
) -> None:
    """Play A against B, from random openings that are each played from both sides.

    Args:
        a: A run, RUN@ITERATION, RUN@best, an export, random, rollouts, zero, uci:COMMAND or
            gtp:COMMAND. Options follow commas, as in RUN,simulations=64.
        b: The same.
        games: An even number. By default 400, or 100 with an outside engine.
    """
    options = vars(contest or Contest())
    _contest(functools.partial(jaxzero.match, a, b, games=games, **options), as_json, display.match)


@app.command
def rate(
    *players: str,
    games: int | None = None,
    anchor: str | None = None,
    contest: Contest | None = None,
    as_json: Json = False,
) -> None:
    """Hold a tournament, and give each player an Elo rating.

    Args:
        players: As for match. One run alone means its generations.
        games: For each pairing. By default each player has about as many as in one match.
        anchor: The player who is rated 0. By default random, or else the first.
    """
    options = vars(contest or Contest())
    hold = functools.partial(jaxzero.rate, *players, games=games, anchor=anchor, **options)
    _contest(hold, as_json, display.ratings)


@app.command(name="report")
def write_report(*runs: Path, out: Path | None = None, as_json: Json = False) -> None:
    """Plot one or more runs on one HTML page, which opens offline.

    Args:
        runs: Their folders. They may still be training.
        out: By default report.html: in the folder of a single run, and else in this one.
    """
    result = jaxzero.report(*runs, out=out)
    report(result, as_json, f"Wrote {result['out']}")


@app.command
def analyze(
    player: str,
    /,
    *,
    position: str | None = None,
    simulations: int | None = None,
    seconds: float | None = None,
    own: Own | None = None,
    as_json: Json = False,
) -> None:
    """Show the best move in a position, and why.

    Args:
        player: A run, RUN@ITERATION or an export.
        position: In the game's notation. By default, the start.
        simulations: With 0 the network plays alone.
        seconds: Search for this long instead, compiling aside.
    """
    with working():
        result = jaxzero.analyze(
            player, position, simulations=simulations, seconds=seconds, **vars(own or Own())
        )
    report(result, as_json, display.analysis(result))


@app.command
def solve(
    run: str,
    /,
    *,
    scramble: str | None = None,
    scrambles: Path | None = None,
    facelets: str | None = None,
    width: int | None = None,
    method: Literal["beam", "astar", "tree", "greedy"] | None = None,
    no_table: bool = False,
    network: str | None = None,
    as_json: Json = False,
) -> None:
    """Solve a cube, from a scramble or from its colours.

    Args:
        run: A run of a cube, RUN@ITERATION, RUN@best or an export.
        scramble: Moves, as in "R U2 F'".
        scrambles: A file with a scramble on each line.
        facelets: The colour of each sticker: the faces U R F D L B in turn, each by rows.
        width: Wider takes longer, and finds shorter solutions. By default, the run's.
        method: How to search. By default, beam.
        no_table: Search all the way to solved, without the table of states near it.
        network: Your own Linen module, as FILE.py:Class, if the run uses one.
    """
    given = {"scrambles": scrambles, "facelets": facelets, "network": network}
    settings = {"width": width, "method": method, "table": False if no_table else None}
    options: dict[str, Any] = given | settings
    with working(), display.CubesDisplay() as shown:
        result = jaxzero.solve(run, scramble, on_progress=shown.update, **options)
    if result["advice"] and as_json:
        print(display.unsolved(result), file=sys.stderr)
    report(result, as_json, display.solutions(result))
    if not result["finished"]:
        sys.exit(130)


@app.command
def export(
    run: str, /, *, out: Path, onnx: bool = False, own: Own | None = None, as_json: Json = False
) -> None:
    """Write a model that PyTorch loads.

    Args:
        run: A run, or RUN@ITERATION.
        out: A new or empty folder.
        onnx: Also write model.onnx.
    """
    with working():
        result = jaxzero.export(run, out, onnx=onnx, **vars(own or Own()))
    advice = result["note"] or f"Check it with: {display.command('python', out / 'model.py')}"
    report(result, as_json, f"Exported iteration {result['iteration']} to {out}.\n{advice}")


@app.command
def perft(game: str, /, *, depth: int, position: str | None = None, as_json: Json = False) -> None:
    """Count the move sequences of a given length.

    Args:
        game: A built-in game, pgx:ID or FILE.py:Class.
        depth: How many moves.
        position: In the game's notation. By default, the start.
    """
    with working():
        from jaxzero.api import games

        nodes = games.perft(games.make(game), position, depth)
    report({"nodes": nodes}, as_json, str(nodes))


@app.command
def check(game: str, /, *, as_json: Json = False) -> None:
    """Test a game against the contract.

    Args:
        game: A built-in game, pgx:ID or FILE.py:Class.
    """
    with working():
        jaxzero.testing.check_game(jaxzero.make(game))
    report({"game": game, "ok": True}, as_json, f"{game} keeps the contract.")


@app.command
def bench(
    part: Literal["games", "search", "train"] | None = None,
    /,
    *settings: Annotated[str, Parameter(name="KEY=VALUE")],
    game: str = "connect4",
    devices: int | None = None,
    as_json: Json = False,
) -> None:
    """Measure throughput on this machine.

    Args:
        part: What to time. By default, all three.
        settings: For train, changes to the game's config.
        game: A built-in game, pgx:ID or FILE.py:Class.
        devices: For train, the most devices to use. By default, all.
    """
    overrides = _split_words([game, *settings])[1]
    with working(devices):
        from jaxzero.api import bench, config
        from jaxzero.api.parts import search_faults

        rules = jaxzero.make(game)
        parts = {
            "games": lambda: bench.bench_games(rules),
            "search": lambda: bench.bench_search(rules, game),
            "train": lambda: bench.bench_train(game, config.flatten(overrides), devices),
        }
        if part is None and search_faults(rules):
            del parts["search"]
        result = {name: run() for name, run in parts.items() if part in (None, name)}
    text = "\n\n".join(f"{name}\n{display.table(rows)}" for name, rows in result.items())
    report(result, as_json, text)


@app.command(name="list")
def list_all(*, as_json: Json = False) -> None:
    """List the games and the configs."""
    from jaxzero.api.config import describe_all

    result = describe_all()
    lines = [
        f"{kind[:-1]:<7} {name:<20} {about}"
        for kind, entries in result.items()
        for name, about in entries.items()
    ]
    report(result, as_json, "\n".join(lines))
