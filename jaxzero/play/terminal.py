"""A game against a person who types."""

from collections.abc import Callable
from typing import Any, TextIO

from jaxzero.agents import Thinker
from jaxzero.errors import UsageError
from jaxzero.games import Drawable
from jaxzero.play.advice import advise
from jaxzero.play.board import diagram_of, sides_of
from jaxzero.play.clock import Budget
from jaxzero.play.line import Line
from jaxzero.play.protocol import commands

_HELP = "Type a move, or: hint, undo, moves, quit."
_HINTS = 5


def play(
    thinker: Thinker, line: Line, side: int, budget: Budget, source: TextIO, out: TextIO
) -> dict[str, Any]:
    """The person is player `side`. Returns the moves, and their result once the game is over."""

    def say(text: str, end: str = "\n") -> None:
        print(text, end=end, file=out, flush=True)

    sides, typed = sides_of(diagram_of(line.game, line.state)), commands(source)
    played: list[tuple[int, str]] = []  # Who moved, and how.
    say(f"You are {sides[side]}. {_HELP}")
    shown = None
    while True:
        player, over, result = line.standing
        if player != side and not over:
            thought = thinker.think(line.state, *budget)
            played.append((player, line.play(thought.action)))
            say(f"{sides[player]} plays {played[-1][1]}, and gives you {_chances(-thought.value)}.")
            continue
        outcome = ("You lose", "It is a draw", "You win")[1 + result * (-1) ** side]
        if shown is not line.state:
            if isinstance(line.game, Drawable):
                say(f"\n{line.game.draw(line.state)}\n")
            shown = line.state
        say(f"{outcome}. Type undo or quit: " if over else "Your move: ", end="")
        text = next(typed, ("quit", True))[0].strip()
        if text.lower() in ("quit", "exit", "resign") or (over and text.lower() != "undo"):
            break
        try:
            _obey(text, thinker, line, played, side, budget, say)
        except UsageError as error:
            say(str(error))
    say("")
    score = (1 + result * (-1) ** side) / 2 if over else None
    return {"moves": [name for _, name in played], "score": score}


def _obey(
    text: str,
    thinker: Thinker,
    line: Line,
    played: list[tuple[int, str]],
    side: int,
    budget: Budget,
    say: Callable[[str], None],
) -> None:
    match text.lower():
        case "" | "help" | "?":
            say(_HELP)
        case "moves":
            say(" ".join(line.legal()))
        case "hint":
            advice = advise(thinker.searcher, line.state, thinker.think(line.state, *budget))
            for move in advice["moves"][:_HINTS]:
                chances = "" if move["value"] is None else f", {_chances(move['value'])} for you"
                say("{move:>6}: prior {prior:.0%}, {visits:,} visits".format(**move) + chances)
        case "undo":
            own = [index for index, (mover, _) in enumerate(played) if mover == side]
            if not own:
                raise UsageError("You have made no move to take back.")
            line.undo(len(played) - own[-1])
            del played[own[-1] :]
        case _:
            played.append((side, line.play(line.parse(text))))


def _chances(value: float) -> str:
    return f"{(1 + value) / 2:.0%}"
