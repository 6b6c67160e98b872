"""One module for each method, beside the parts that methods share."""

from jaxzero.learners.alphazero import AlphaZero
from jaxzero.learners.contract import Learner, Metrics

__all__ = ["AlphaZero", "Learner", "Metrics"]
