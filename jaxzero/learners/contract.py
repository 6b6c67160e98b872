"""What the training loop needs from a method."""

from typing import Any, Protocol

from jaxtyping import Array, Float, PRNGKeyArray

from jaxzero.networks import Weights

# Scalars that are the same on every device.
type Metrics = dict[str, Array]


class Learner(Protocol):
    """Pure functions of one state, a pytree that holds everything a resumed run needs.

    It is frozen and hashable, and equal learners share their compiled functions.

    `collect` and `update` run on every device at once and see their own share of the split
    leaves. Every device gets the same key. `progress` goes from 0 to 1 over the run's budget.
    """

    def __hash__(self) -> int: ...

    def init(self, key: PRNGKeyArray, weights: Weights | None = None) -> Any:
        """Returns the state of all devices together, starting from `weights` if given."""

    def split(self) -> Any:
        """A prefix of the state: True where the first axis is split across devices."""

    def collect(
        self, state: Any, key: PRNGKeyArray, progress: Float[Array, ""]
    ) -> tuple[Any, Metrics]:
        """Plays, and stores what it saw."""

    def update(
        self, state: Any, key: PRNGKeyArray, progress: Float[Array, ""]
    ) -> tuple[Any, Metrics]:
        """Learns from what is stored. With a gate, "promoted" says if the new weights passed."""

    def weights(self, state: Any) -> Weights:
        """Returns what a player needs of the state."""

    def work(self) -> dict[str, int]:
        """Counts the "frames", network "evaluations" and "updates" of one iteration."""


def count_work(frames: int, evaluations: int, updates: int) -> dict[str, int]:
    return {"frames": frames, "evaluations": evaluations, "updates": updates}
