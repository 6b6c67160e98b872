"""Other people's rules, speaking in jaxzero's action numbers as docs/games.md gives them."""

import functools
import itertools

import chess
import numpy as np
import pyspiel

load = functools.cache(pyspiel.load_game)
AROUND = [step for step in itertools.product((-1, 0, 1), repeat=2) if any(step)]


class Spiel:
    """One game in OpenSpiel. `result` is player 0's, or None while the game goes on."""

    stops_early = False  # Whether it has just ended by a rule that jaxzero lacks.

    def __init__(self, name):
        self.state = load(name).new_initial_state()

    def ours(self, action):
        return action

    def legal(self):
        return {self.ours(action): action for action in self.state.legal_actions()}

    def excuses(self, move):
        """Says whether a rule that the referee lacks bars one of its moves."""
        return False

    def play(self, move):
        self.state.apply_action(move)

    def player(self):
        return self.state.current_player()

    def result(self):
        return self.state.returns()[0] if self.state.is_terminal() else None


class Hex(Spiel):
    def __init__(self, size):
        super().__init__(f"hex(board_size={size},swap=True)")
        self.views = _hex_views(size)

    def legal(self):
        view = self.views[self.player()]
        return {view[action]: action for action in self.state.legal_actions()}


@functools.cache
def _hex_views(size):
    cells = np.arange(size * size).reshape(size, size)
    return [[*view.ravel().tolist(), size * size] for view in (cells, cells.T)]


class Go(Spiel):
    """OpenSpiel bars only a simple ko. It allows a longer cycle, and calls the game drawn.

    So a move that it allows and jaxzero bars must bring back a board, and no move played may.
    """

    def __init__(self, size, komi):
        super().__init__(f"go(board_size={size},komi={komi})")
        self.size, self.boards = size, {self.board(self.state)}
        self.view = [*np.arange(size * size).reshape(size, size)[::-1].ravel().tolist(), size**2]

    def board(self, state):
        return str(state).split("\n", 1)[1]

    def legal(self):
        return {self.view[action]: action for action in self.state.legal_actions()}

    def excuses(self, move):
        return move != self.size**2 and self.board(self.state.child(move)) in self.boards

    def play(self, move):
        super().play(move)
        assert move == self.size**2 or self.board(self.state) not in self.boards
        self.boards.add(self.board(self.state))


class Checkers(Spiel):
    """OpenSpiel draws after 40 plies with no capture, even if men move or a player is stuck.

    jaxzero waits for 80 in which no man moves either, so such games are compared up to there.
    """

    def __init__(self):
        super().__init__("checkers")

    def ours(self, action):
        name = self.state.action_to_string(action)
        (row, column), (to_row, to_column) = (
            (8 - int(r), ord(c) - 97) for c, r in (name[:2], name[2:])
        )
        seen = 4 * (8 * row + column) + 2 * (to_row > row) + (to_column > column)
        return 255 - seen if self.player() else seen

    @property
    def stops_early(self):
        return self.result() == 0


class Breakthrough(Spiel):
    """OpenSpiel's first player starts at the top, which is upside down to ours."""

    def __init__(self):
        super().__init__("breakthrough(rows=6,columns=6)")

    def ours(self, action):
        column, row, to_column = self.state.action_to_string(action)[:3]
        row = 6 - int(row) if self.player() else int(row) - 1
        return 3 * (6 * row + ord(column) - 97) + 1 + ord(to_column) - ord(column)


class Chess:
    """python-chess only offers the draws by repetition and by fifty moves. Here they are taken."""

    stops_early = False
    leaps = sorted(
        step for step in itertools.product(range(-2, 3), repeat=2) if abs(np.prod(step)) == 2
    )

    def __init__(self, fen=chess.STARTING_FEN):
        self.board = chess.Board(fen)

    @classmethod
    @functools.cache
    def action(cls, white, start, goal, promotion):
        start, goal = (square ^ 56 * white for square in (start, goal))
        step = goal // 8 - start // 8, goal % 8 - start % 8
        far = max(map(abs, step))
        if promotion in (chess.KNIGHT, chess.BISHOP, chess.ROOK):
            return 73 * start + 64 + 3 * (promotion - chess.KNIGHT) + step[1] + 1
        if step in cls.leaps:
            return 73 * start + 56 + cls.leaps.index(step)
        return 73 * start + 8 * (far - 1) + AROUND.index((step[0] // far, step[1] // far))

    def legal(self):
        white, moves = self.board.turn, self.board.legal_moves
        return {self.action(white, m.from_square, m.to_square, m.promotion): m for m in moves}

    def excuses(self, move):
        return False

    def play(self, move):
        self.board.push(move)

    def player(self):
        return int(not self.board.turn)

    def result(self):
        board = self.board
        if not any(board.legal_moves):
            return (-1 if board.turn else 1) * board.is_check()
        repeated = board.halfmove_clock >= 8 and board.is_repetition(3)
        return (
            0
            if repeated or board.halfmove_clock >= 100 or board.is_insufficient_material()
            else None
        )
