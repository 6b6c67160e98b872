"""Words and tables for the terminal."""

import math
import shlex
import sys
import time
from datetime import timedelta
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from rich.console import Console
from rich.text import Text

from jaxzero.api.user_code import is_user_code

if TYPE_CHECKING:
    from jaxzero.api.training import Start

Row = dict[str, Any]
_CUBE_COLOURS = ("#ffffff", "#e53935", "#43a047", "#fdd835", "#fb8c00", "#42a5f5")
_LOG_SECONDS = 10  # Between plain progress lines.


class _Display:
    """Shows progress on standard error: a live bar on a terminal, plain lines in a log."""

    def __init__(self) -> None:
        from rich.progress import BarColumn, Progress, TextColumn  # --help should not wait for it.

        console = Console(stderr=True)
        text = TextColumn("{task.description}", markup=False)
        self._bar = Progress(BarColumn(10), text, console=console, disable=not console.is_terminal)
        self._task = self._bar.add_task("compiling", total=None)
        self._logged = -math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def _show(self, done: float, live: str, logged: str) -> None:
        self._bar.update(self._task, total=1, completed=done, description=live)
        if self._bar.disable and (done == 1 or time.monotonic() - self._logged > _LOG_SECONDS):
            print(logged, file=sys.stderr)
            self._logged = time.monotonic()


class GamesDisplay(_Display):
    def __enter__(self) -> Self:
        self._began = time.monotonic()
        self._bar.update(self._task, description="playing")
        self._bar.start()
        return self

    def update(self, finished: int, games: int, moves: int) -> None:
        line = f"{finished:,} of {games:,} games finished, {moves:,} moves made"
        self._show(finished / games, line, f"[{clock(time.monotonic() - self._began)}] {line}")


class CubesDisplay(_Display):
    def __enter__(self) -> Self:
        self._began = time.monotonic()
        self._bar.start()
        return self

    def update(self, finished: int, cubes: int) -> None:
        if finished:  # Until then the bar pulses, since one search has no known length.
            line = f"{finished:,} of {cubes:,} cubes"
            self._show(finished / cubes, line, f"[{clock(time.monotonic() - self._began)}] {line}")
        else:
            self._bar.update(self._task, description="searching")


class TrainingDisplay(_Display):
    def __init__(self) -> None:
        super().__init__()
        self.own_code: dict[str, Any] = {}  # The options that open this run again.
        self.simulations = 0  # Of the trained player.
        self._first: Row | None = None
        self._strength = self._elo = ""

    def start(self, start: Start) -> None:
        config, self._budget = start.config, start.config.budget
        names = {"game": config.game.name, "network": config.network.name}
        self.own_code = {kind: name for kind, name in names.items() if is_user_code(name)}
        self.simulations = config.play.simulations
        lines = [
            f"{'Resuming' if start.resumed else 'Training'} {config.game.name} in {start.out}",
            f"Device: {start.devices}, multiplying in {start.precision}",
            f"Network: {config.network.name}, for {config.method}, {start.parameters:,} parameters",
            f"Memory: {start.state_bytes / 1e6:,.1f} MB of state on each device",
            *_settings(config.flat()),
            *(f"Changed: {key} from {old} to {new}" for key, (old, new) in start.changes.items()),
            *([f"Warning: {start.warning}"] if start.warning else []),
        ]
        print("\n".join(lines), file=sys.stderr)
        self._bar.start()

    def warn(self, text: str) -> None:
        print(f"Warning: {text}", file=sys.stderr)

    def update(self, row: Row) -> None:
        first = self._first = self._first or row
        self._strength = strength(row) or self._strength
        self._elo = f"{row['elo']:.0f} Elo" if "elo" in row else self._elo
        done = min(self._budget.progress(row["iteration"], row["seconds"]), 1)
        parts = [f"{done:.0%}", f"iteration {row['iteration']}", self._strength, self._elo]
        if spent := row["seconds"] - first["seconds"]:
            gained = done - self._budget.progress(first["iteration"], first["seconds"])
            parts.append(f"{(row['frames'] - first['frames']) / spent:,.0f} moves/s")
            parts.append(f"{clock((1 - done) * spent / gained)} left")
        line = "  ".join(filter(None, parts))
        self._show(done, line, f"[{clock(row['seconds'])}] {line}  loss {row['loss']:.3f}")


def _settings(flat: Row) -> list[str]:
    """One line for each table."""
    tables = groupby(flat.items(), lambda item: item[0].rpartition(".")[0])
    return [
        f"  {table or 'run'}: "
        + " ".join(f"{key.rpartition('.')[2]}={value}" for key, value in items)
        for table, items in tables
    ]


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")


def command(*words: object) -> str:
    return shlex.join(map(str, words))


def strength(row: Row) -> str:
    if "mistake_rate" in row:
        return f"{row['mistake_rate']:.1%} mistakes"
    if "solved_rate" in row:
        return f"{row['solved_rate']:.1%} of scrambles solved by the policy alone"
    if "mean_return" in row:
        return f"a mean return of {row['mean_return']:.4g}"
    return f"{row['score_vs_random']:.1%} against random" if "score_vs_random" in row else ""


def evaluation(result: Row) -> str:
    if "solved_rate" in result:
        rest = evaluation(
            {key: x for key, x in result.items() if key not in ("solved_rate", "sets")}
        )
        depths = [f"  {rate:6.1%}  {name}" for name, rate in result["sets"].items()]
        return "\n".join([strength(result), *depths, f"From fully scrambled: {rest}"])
    sample = (
        f"{result['positions']:,} positions"
        if "positions" in result
        else f"{result['games']} {'episodes' if 'mean_return' in result else 'games'}"
    )
    interval = f" ({_score_interval(result)})" if "score_low" in result else ""
    if "return_low" in result:
        interval = " ({return_low:.4g} to {return_high:.4g})".format(**result)
    search = "" if result["simulations"] is None else ", with {simulations} simulations a move"
    lines = [f"{strength(result)}{interval} in {sample}{search.format(**result)}"]
    lines += [f"  {rate:6.1%}  {name}" for name, rate in result.get("sets", {}).items()]
    return "\n".join(lines + ([f"Wrote {result['gif']}"] if "gif" in result else []))


def _score_interval(result: Row) -> str:
    return f"{result['score_low']:.1%} to {result['score_high']:.1%}"


def match(result: Row) -> str:
    lines = [
        "{a} against {b}: {wins} won, {draws} drawn, {losses} lost".format(**result),
        f"Score {result['score']:.1%} ({_score_interval(result)})",
        "Elo {elo:+.0f} ({elo_low:+.0f} to {elo_high:+.0f})".format(**result),
        "Intervals are 95%. {different_games} of the {games} games differ.".format(**result),
    ]
    return "\n".join(lines + _kept(result))


def ratings(result: Row) -> str:
    rows = [
        {"player": player["name"], "Elo": round(player["elo"])}
        | {"95% interval": "{elo_low:.0f} to {elo_high:.0f}".format(**player)}
        for player in sorted(result["players"], key=lambda player: -player["elo"])
    ]
    games = sum(match["games"] for match in result["matches"])
    return "\n".join(
        [table(rows), f"From {games:,} games, with {result['anchor']} at 0.", *_kept(result)]
    )


def _kept(result: Row) -> list[str]:
    stopped = [] if result["finished"] else ["Not all the games were played."]
    return stopped + ([f"The games are in {result['saved']}"] if result["saved"] else [])


def ending(result: Row, own_code: dict[str, str]) -> str:
    """What a run reached, and what to type next."""
    out, minutes = result["out"], result["seconds"] / 60
    own = [word for kind, name in own_code.items() for word in (f"--{kind}", name)]
    reached = f"iteration {result['iteration']}, after {clock(result['seconds'])}, in {out}"
    if result["finished"] and "solved_rate" in result:
        solve = command("jaxzero", "solve", out, *own, "--scramble", "R U2 F R U F2 R2 U F R2")
        return f"Finished at {reached}.\nStrength: {strength(result)}\nNext:\n  {solve}"
    if "with_search" not in result:
        return f"Saved {reached}. The same command resumes it."
    # Playouts of a long game would keep a newcomer waiting.
    searches = result["with_search"]["simulations"] > 0
    opponent = "rollouts" if searches and 0 < result.get("game_length", 0) < 80 else "random"
    looks = [("analyze", out), ("eval", out, "--simulations", 600)]
    steps = [
        *([] if "mean_return" in result else [("serve", out)]),
        *(looks if searches else [("eval", out, "--gif", f"{out}.gif")]),
        *([] if "mean_return" in result else [("match", out, opponent, "--games", 100)]),
        ("export", out, "--out", f"{out}-torch"),
        ("train", "--out", out, "--minutes", math.ceil(round(minutes * 4, -1) or 5)),
    ]
    return "\n".join(
        [
            f"Finished at {reached}.",
            f"Strength: {evaluation(result['with_search'])}",
            *([f"Report: {report}"] if (report := Path(out) / "report.html").exists() else []),
            "Next:",
            *(f"  {command('jaxzero', *step, *own)}" for step in steps),
        ]
    )


def solutions(result: Row) -> str:
    ways = ["(none found)" if way is None else way or "(solved)" for way in result["solutions"]]
    lines = [_painted(result["cube"]), "", *ways] if result["cube"] else ways
    if result["solved"] and len(ways) == 1:
        lines.append("{mean_length:.0f} quarter turns, in {mean_seconds:.1f} s".format(**result))
    elif result["solved"]:
        means = "{mean_length:.2f} quarter turns and {mean_seconds:.2f} s".format(**result)
        lines.append(f"Solved {result['solved']:,} of {len(ways):,}, in {means} on average.")
    return "\n".join(lines + ([unsolved(result)] if result["advice"] else []))


def unsolved(result: Row) -> str:
    count = result["solutions"].count(None)
    cubes = "" if len(result["solutions"]) == 1 else f" for {count:,} of the cubes"
    return f"The search found no solution{cubes}. {result['advice']}"


def _painted(net: str) -> str:
    """On a terminal, each letter gets its colour: its own, or that of its face on a usual cube."""
    console, text, letters = Console(), Text(net), set(net.split())
    for names in ("URFDLB", "WRGYOB"):
        for letter, colour in zip(names, _CUBE_COLOURS, strict=True):
            if letters == set(names):
                text.highlight_regex(f"{letter} ?", f"black on {colour}")
    with console.capture() as captured:
        console.print(text, end="")
    return captured.get()


def analysis(result: Row) -> str:
    verdict = f"Best move: {result['best']}, worth {result['value']:+.2f} to the player to move"
    return "\n\n".join(filter(None, [result["board"], verdict, table(result["moves"])]))


def table(rows: list[Row]) -> str:
    def cell(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if value >= 1000 else f"{value:.3f}"
        return "-" if value is None else str(value)

    columns = [[key.replace("_", " "), *(cell(row[key]) for row in rows)] for key in rows[0]]
    padded = [[text.rjust(max(map(len, column))) for text in column] for column in columns]
    return "\n".join("  ".join(line) for line in zip(*padded, strict=True))
