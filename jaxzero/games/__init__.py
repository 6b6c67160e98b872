"""Rules and notation. A game is pure functions of one position; callers `vmap` them."""

from jaxzero.games.connect4 import Connect4
from jaxzero.games.contract import Drawable, Game, Notation, State, Symmetric, Symmetry
from jaxzero.games.grid import Grid
from jaxzero.games.notation import NamedMoves
from jaxzero.games.tictactoe import TicTacToe

GAMES: dict[str, type[Game]] = {"connect4": Connect4, "tictactoe": TicTacToe}

__all__ = [
    "GAMES",
    "Drawable",
    "Game",
    "Grid",
    "NamedMoves",
    "Notation",
    "State",
    "Symmetric",
    "Symmetry",
]
