"""Rubik's Cube, in quarter turns. An arrangement is the place of each piece that moves."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt8

from jaxzero.errors import UsageError
from jaxzero.games.contract import Game, Legend
from jaxzero.games.cube import facelets, scrambles
from jaxzero.games.cube.geometry import FACES, PLACES, Geometry

Places = UInt8[Array, " pieces"]


class Attempt(NamedTuple):
    places: Places
    time: Int[Array, ""]
    moved: Bool[Array, ""]


class Cube(Game):
    """Action 2n turns face n of URFDLB clockwise, and 2n + 1 turns it back."""

    geometry: ClassVar[Geometry]
    table_depth: ClassVar[int]
    num_players = 1
    max_steps = 100
    one_hot = True
    legend = Legend(
        ("piece: corners, then edges, then with pairs each edge sticker's partner", "place"),
        [f"its first sticker is at place {place}" for place in range(PLACES)],
        "2n turns face n of URFDLB clockwise, and 2n + 1 turns it back.",
        "One-hot. A place is 3 * slot + twist for a corner, and 2 * slot + flip for an edge. "
        "In the solved cube, piece n is in slot n with no twist or flip.",
    )

    @functools.cached_property
    def goal(self) -> np.ndarray:
        homes = np.hstack([np.arange(0, PLACES, slots.shape[1]) for slots in self.geometry.slots])
        return homes[: 7 if self.geometry.size == 2 else None].astype(np.uint8)

    @functools.cached_property
    def _moved(self) -> UInt8[np.ndarray, "actions kinds places"]:
        clockwise = map(self.geometry.moved_places, range(self.num_actions // 2))
        return np.array([way for x in clockwise for way in (x, np.argsort(x))], np.uint8)

    def turn(self, places: Places, action: Int[Array, ""]) -> Places:
        kinds = PLACES * (np.arange(len(self.goal), dtype=np.int32) >= 8)
        entries = action * self._moved[0].size + kinds + places.astype(jnp.int32)
        table = jnp.asarray(self._moved.ravel()).at[entries]
        return table.get(mode="promise_in_bounds", wrap_negative_indices=False)

    def undoing(self, action: Int[Array, ""]) -> Int[Array, ""]:
        return action ^ 1

    def view(self, places: Places) -> Bool[Array, "pieces places"]:
        return places[:, None] == np.arange(PLACES, dtype=np.uint8)[None]

    def scramble(self, key: PRNGKeyArray, depth: int) -> tuple[Places, Int[Array, " depth"]]:
        counts, actions, following = map(jnp.asarray, _useful_moves(self.num_actions))

        def move(carry: tuple[Places, Array], uniform: Array) -> tuple[tuple, tuple]:
            places, streak = carry
            choice = (uniform * counts[streak]).astype(jnp.int32)
            places = self.turn(places, actions[streak, choice])
            return (places, following[streak, choice]), (places, actions[streak, choice])

        start = jnp.asarray(self.goal), jnp.int32(0)
        return jax.lax.scan(move, start, jax.random.uniform(key, (depth,)))[1]

    def attempt(self, places: Places) -> Attempt:
        return Attempt(jnp.asarray(places), jnp.int32(0), jnp.bool_(False))

    def init(self, key: PRNGKeyArray) -> Attempt:
        """Scrambles by so many turns that nothing shows of the start, not even its parity."""
        path, actions = self.scramble(key, 101)
        return self.attempt(path[-1 - actions[0] % 2])

    def step(self, state: Attempt, action: Int[Array, ""]) -> Attempt:
        going = ~self.is_terminal(state)
        places = jnp.where(going, self.turn(state.places, action), state.places)
        return Attempt(places, state.time + going, going)

    def _is_solved(self, state: Attempt) -> Bool[Array, ""]:
        return jnp.all(state.places == self.goal)

    def legal_actions(self, state: Attempt) -> Bool[Array, " actions"]:
        return jnp.full(self.num_actions, ~self.is_terminal(state))

    def player(self, state: Attempt) -> Int[Array, ""]:
        return jnp.int32(0)

    def rewards(self, state: Attempt) -> Float[Array, " 1"]:
        return (state.moved * jnp.where(self._is_solved(state), 1.0, -1.0))[None]

    def is_terminal(self, state: Attempt) -> Bool[Array, ""]:
        return self._is_solved(state) | (state.time >= self.max_steps)

    def is_truncated(self, state: Attempt) -> Bool[Array, ""]:
        return ~self._is_solved(state) & (state.time >= self.max_steps)

    def observe(self, state: Attempt) -> Bool[Array, "pieces places"]:
        return self.view(state.places)

    def read_scramble(self, text: str) -> np.ndarray:
        """Returns the cube as it is held after the moves, which may turn all of it."""
        return self._read(scrambles.scrambled(self.geometry, text).tolist())

    def read_facelets(self, text: str) -> np.ndarray:
        return self._read(facelets.split_colours(self.geometry, text))

    def _read(self, colours: Sequence[object]) -> np.ndarray:
        return facelets.read_places(self.geometry, colours)[: len(self.goal)].astype(np.uint8)

    def parse_position(self, text: str) -> Attempt:
        """Takes a scramble, or facelets: letters alone, as many as there are stickers."""
        letters = "".join(text.split())
        coloured = len(letters) == len(self.geometry.faces) and letters.isalpha()
        read = self.read_facelets if coloured else self.read_scramble
        return self.attempt(jnp.asarray(read(text)))

    def format_position(self, state: Attempt) -> str:
        faces = facelets.show_places(self.geometry, np.asarray(state.places))
        return "".join(FACES[face] for face in faces)

    def parse_move(self, state: Attempt, text: str) -> int:
        match scrambles.read_moves(self.geometry.size, text):
            case [(face, (0,), 1 | 3 as turns)] if 2 * face < self.num_actions:
                return 2 * face + turns // 2
        faces = FACES[: self.num_actions // 2]
        raise UsageError(f"{text!r} is not one quarter turn of one of the faces {faces}.")

    def format_move(self, state: Attempt | None, action: int) -> str:
        return FACES[int(action) // 2] + "'" * (int(action) % 2)

    def format_solution(self, actions: Sequence[int]) -> str:
        return scrambles.write_moves([self.format_move(None, action) for action in actions])

    def draw(self, state: Attempt) -> str:
        return facelets.draw_net(self.geometry.size, list(self.format_position(state)))


@functools.cache
def _useful_moves(num_actions: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lists the moves that take nothing back, after each streak of turns about one axis.

    A streak is its axis and how far each of its two faces has turned. Returns the number of such
    moves, the moves, and the streak that each leads to.
    """
    amounts = (0, 1, -1, 2)
    streaks = list(itertools.product(range(3), amounts, amounts))
    counts = np.zeros(len(streaks), np.int32)
    actions, following = np.zeros((2, len(streaks), num_actions), np.int32)
    for number, (axis, *turned) in enumerate(streaks):
        for action in range(num_actions):
            (side, its_axis), way = divmod(action // 2, 3), 1 - 2 * (action % 2)
            now = list(turned) if its_axis == axis else [0, 0]
            if now[side] in (0, way):
                now[side] = 2 if now[side] else way
                actions[number, counts[number]] = action
                following[number, counts[number]] = streaks.index((its_axis, now[0], now[1]))
                counts[number] += 1
    return counts, actions, following


@dataclasses.dataclass(frozen=True)
class Cube2(Cube):
    """The 2x2x2 cube. One corner stays where it is, so only U, R and F turn."""

    geometry = Geometry(2)
    num_actions = 6
    table_depth = 5


@dataclasses.dataclass(frozen=True)
class Cube3(Cube):
    """Rubik's Cube."""

    pairs: bool = False  # Also show how edges lie relative to the corners that belong beside them.

    geometry = Geometry(3)
    num_actions = 12
    table_depth = 6

    def view(self, places: Places) -> Bool[Array, "rows places"]:
        return super().view(jnp.hstack([places, self._partners(places)]) if self.pairs else places)

    def _partners(self, places: Places) -> UInt8[Array, " places"]:
        """For the edge sticker at each place, finds the corner sticker that belongs next to it.

        Which pairs are joined, and which a turn would join, says much about the way home. From the
        places alone a network needs a hidden unit for each pair in each place.
        """
        corners, edges = _stickers(places[:8], 3), _stickers(places[8:], 2)
        partners = corners[self.geometry.corners_beside]
        entries = jnp.zeros_like(partners).at[edges]
        return entries.set(partners, mode="promise_in_bounds", wrap_negative_indices=False)


def _stickers(firsts: Places, sides: int) -> UInt8[Array, " places"]:
    """Returns the place of every sticker, given that of each piece's first."""
    twists = firsts[:, None] % sides
    return (
        firsts[:, None] - twists + (twists + np.arange(sides, dtype=np.uint8)[None]) % sides
    ).ravel()
