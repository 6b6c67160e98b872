"""Barto, Sutton and Anderson's pole balancing, with the constants of Gymnasium's CartPole-v1."""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt8

from jaxzero.games.contract import Game, Legend

_GRAVITY, _PUSH, _TICK = 9.8, 10.0, 0.02
_POLE_MASS, _WHOLE_MASS, _HALF_POLE = 0.1, 1.1, 0.5
_TRACK_END, _STEEPEST = 2.4, math.radians(12)


class Balance(NamedTuple):
    motion: Float[Array, " 4"]  # The cart's place and speed, then the pole's angle and spin.
    time: Int[Array, ""]
    paid: Bool[Array, ""]


@dataclasses.dataclass(frozen=True)
class CartPole(Game):
    """Push a cart left or right to keep a pole upright, as in Gymnasium's CartPole-v1."""

    num_players = 1
    num_actions = 2
    max_steps = 500
    legend = Legend(
        ("quantity",),
        ("the cart's place", "the cart's speed", "the pole's angle", "the pole's spin"),
        "0 pushes left, and 1 right.",
    )

    def init(self, key: PRNGKeyArray) -> Balance:
        motion = jax.random.uniform(key, (4,), minval=-0.05, maxval=0.05)
        return Balance(motion, jnp.int32(0), jnp.bool_(False))

    def step(self, state: Balance, action: Int[Array, ""]) -> Balance:
        _, speed, angle, spin = state.motion
        sine, cosine = jnp.sin(angle), jnp.cos(angle)
        lever = _POLE_MASS * _HALF_POLE / _WHOLE_MASS
        thrust = jnp.where(action == 1, _PUSH, -_PUSH) / _WHOLE_MASS + lever * spin**2 * sine
        turning = (_GRAVITY * sine - cosine * thrust) / (4 / 3 * _HALF_POLE - lever * cosine**2)
        rates = jnp.stack([speed, thrust - lever * turning * cosine, spin, turning])
        going = ~self.is_terminal(state)
        motion = jnp.where(going, state.motion + _TICK * rates, state.motion)
        return Balance(motion, state.time + going, going)

    def legal_actions(self, state: Balance) -> Bool[Array, " 2"]:
        return jnp.full(2, ~self.is_terminal(state))

    def player(self, state: Balance) -> Int[Array, ""]:
        return jnp.int32(0)

    def rewards(self, state: Balance) -> Float[Array, " 1"]:
        return state.paid.astype(jnp.float32)[None]

    def is_terminal(self, state: Balance) -> Bool[Array, ""]:
        return _has_failed(state) | (state.time >= self.max_steps)

    def is_truncated(self, state: Balance) -> Bool[Array, ""]:
        return ~_has_failed(state) & (state.time >= self.max_steps)

    def observe(self, state: Balance) -> Float[Array, " 4"]:
        return state.motion

    def picture(self, state: Balance) -> UInt8[np.ndarray, "height width 3"]:
        from PIL import Image, ImageDraw

        place, _, angle, _ = np.asarray(state.motion).tolist()
        # It is drawn at twice the size, for smooth edges, with 180 pixels to the metre.
        image, x, y = Image.new("RGB", (960, 400), "white"), 480 + 180 * place, 300
        pen, pole = ImageDraw.Draw(image), 360 * _HALF_POLE
        pen.line([480 - 180 * _TRACK_END, y + 26, 480 + 180 * _TRACK_END, y + 26], "#888888", 4)
        pen.rounded_rectangle([x - 44, y - 20, x + 44, y + 22], 8, "#0072b2")
        pen.line([x, y, x + pole * math.sin(angle), y - pole * math.cos(angle)], "#d55e00", 12)
        pen.ellipse([x - 9, y - 9, x + 9, y + 9], "white")
        return np.asarray(image.reduce(2))


def _has_failed(state: Balance) -> Bool[Array, ""]:
    return (jnp.abs(state.motion[0]) > _TRACK_END) | (jnp.abs(state.motion[2]) > _STEEPEST)
