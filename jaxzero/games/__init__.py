"""Rules and notation. A game is pure functions of one position; callers `vmap` them."""

from jaxzero.games.cartpole import CartPole
from jaxzero.games.checkers import Checkers
from jaxzero.games.chess import Chess
from jaxzero.games.connect4 import Connect4
from jaxzero.games.connect4_blocked import Connect4Blocked
from jaxzero.games.contract import (
    CellMoves,
    ColumnMoves,
    Diagram,
    Diagrammed,
    Drawable,
    Game,
    Legend,
    ManySizes,
    Notation,
    OneHot,
    Owned,
    Pictured,
    Puzzle,
    State,
    Symmetric,
    Symmetry,
    Tactical,
)
from jaxzero.games.cube import Cube2, Cube3
from jaxzero.games.go import Go9, Go19
from jaxzero.games.gomoku import Gomoku
from jaxzero.games.grid import AROUND, DIAGONAL, ORTHOGONAL, Grid, has_line, look
from jaxzero.games.hex import Hex
from jaxzero.games.notation import NamedMoves
from jaxzero.games.on_grid import MovingGame, PlacingGame
from jaxzero.games.othello import Othello
from jaxzero.games.tictactoe import TicTacToe

GAMES: dict[str, type[Game]] = {
    "cartpole": CartPole,
    "checkers": Checkers,
    "chess": Chess,
    "connect4": Connect4,
    "connect4_blocked": Connect4Blocked,
    "cube2": Cube2,
    "cube3": Cube3,
    "go9": Go9,
    "go19": Go19,
    "gomoku": Gomoku,
    "hex": Hex,
    "othello": Othello,
    "tictactoe": TicTacToe,
}

__all__ = [
    "AROUND",
    "DIAGONAL",
    "GAMES",
    "ORTHOGONAL",
    "CellMoves",
    "ColumnMoves",
    "Diagram",
    "Diagrammed",
    "Drawable",
    "Game",
    "Grid",
    "Legend",
    "ManySizes",
    "MovingGame",
    "NamedMoves",
    "Notation",
    "OneHot",
    "Owned",
    "Pictured",
    "PlacingGame",
    "Puzzle",
    "State",
    "Symmetric",
    "Symmetry",
    "Tactical",
    "has_line",
    "look",
]
