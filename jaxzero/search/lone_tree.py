"""One large tree, for one position at a time. `lone_walk.py` searches it.

It has a fixed number of nodes, so no budget needs a new compilation. When they run out, those
with the fewest visits are dropped. Whole numbers are stored as floats, exact up to 2^24, so that a
node is a row of one array and its edges are a row of another.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxzero.search.node import ILLEGAL, NOWHERE, ROOT, WIN, Listed
from jaxzero.search.tree import at

_LONGEST_LINE = 32
_MOVED = 64  # Nodes at a time, when the tree is thinned.
_DECISIVE = 1e12  # Outweighs any score or count of visits.

type Number = Float[Array, "..."]


class Edge(NamedTuple):
    """Values are from the side of the player who makes the move."""

    move: Number
    child: Number
    prior: Number
    visits: Number
    pending: Number  # Visits whose leaves the network has yet to judge.
    q: Number
    proof: Number  # If Q is exact, the plies to the end, and else 0.

    @property
    def verdict(self) -> Number:
        """Puts proven wins above all else and losses below: the sooner, the further."""
        return jnp.where(self.proof > 0, _DECISIVE * jnp.trunc(self.q / WIN) / self.proof, 0)

    @property
    def merit(self) -> Number:
        """The move to play has the most. The prior, being less than one visit, settles ties."""
        return self.verdict + self.visits + self.prior / 2


class Vertex(NamedTuple):
    """A node. Values are from the side of the player to move."""

    # Visits change the fields down to `proof`.
    visits: Number  # Its own evaluation is the first. 0 if the node is unused.
    value: Number
    unproven: Number  # How many of its legal moves are.
    best: Number  # The highest Q among the proven ones.
    proof: Number  # The plies that it takes to show `best`.

    parent: Number
    slot: Number  # This and the next two are of the edge that leads here.
    reward: Number
    discount: Number

    @property
    def solved(self) -> Bool[Array, "..."]:
        return (self.proof > 0) & ((self.best >= WIN) | (self.unproven == 0))


def new_nodes(prior: Float[Array, "nodes actions"] | Listed, value: Array) -> tuple[Vertex, Edge]:
    if not isinstance(prior, Listed):
        prior = Listed(prior, jnp.indices(prior.shape)[1], jnp.ones(len(prior), bool))
    legal = prior.logits > ILLEGAL
    zero, zeros = jnp.zeros(len(legal)), jnp.zeros(legal.shape)
    nodes = Vertex(*[zero] * len(Vertex._fields))._replace(
        parent=zero + NOWHERE,
        visits=zero + 1,
        value=value,
        unproven=legal.sum(axis=1) + ~prior.complete,
        best=zero - WIN,
    )
    # A slot with no legal move counts as proven, and as worse than a loss.
    q, proof = jnp.where(legal, 0, -2 * WIN), ~legal
    return nodes, Edge(
        prior.moves, zeros + NOWHERE, jax.nn.softmax(prior.logits), zeros, zeros, q, proof
    )


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class LoneTree:
    """A parent comes before its children. The root may be any node."""

    nodes: Float[Array, "nodes fields"]
    edges: Float[Array, "nodes fields slots"]
    embeddings: Any  # What the recurrent function needs to go on from a node.
    root: Int[Array, ""]
    used: Int[Array, ""]  # The nodes from here on are free.

    @classmethod
    def with_room(cls, like: mctx.RootFnOutput, size: int, least: int) -> LoneTree:
        """Returns no tree yet, but memory for one: `size` bytes, and at least `least` nodes."""
        prior = like.prior_logits
        slots = (prior.logits if isinstance(prior, Listed) else prior).shape[1]
        shapes = (1, len(Vertex._fields)), (1, len(Edge._fields), slots)
        rows = *(np.zeros(shape, np.float32) for shape in shapes), like.embedding
        capacity = max(size // sum(x.nbytes for x in jax.tree.leaves(rows)), least)
        blank = jax.tree.map(lambda x: np.zeros((capacity, *x.shape[1:]), x.dtype), rows)
        return cls(*jax.device_put((*blank, np.int32(ROOT), np.int32(0))))

    @property
    def capacity(self) -> int:
        return len(self.nodes)

    @property
    def visits(self) -> Int[Array, ""]:
        """Of the root."""
        return whole(self.node(self.root).visits)

    def replace(self, **fields: Any) -> LoneTree:
        return dataclasses.replace(self, **fields)

    def node(self, index: Array) -> Vertex:
        return Vertex(*jnp.unstack(at(self.nodes, whole(index)), axis=-1))

    def edges_of(self, index: Array) -> Edge:
        return Edge(*jnp.unstack(at(self.edges, whole(index)), axis=-2))

    def edge(self, index: Array, slot: Array) -> Edge:
        return Edge(*jnp.unstack(at(self.edges, whole(index), slice(None), whole(slot)), axis=-1))

    def embeddings_of(self, index: Array) -> Any:
        return jax.tree.map(lambda x: at(x, whole(index)), self.embeddings)

    def with_node(self, index: Array, node: Vertex) -> LoneTree:
        """Writes only what visits change."""
        changing = jnp.stack(node[: Vertex._fields.index("parent")])
        return self.replace(nodes=write(self.nodes, changing[None], index))

    def with_edge(self, index: Array, slot: Array, edge: Edge) -> LoneTree:
        return self.replace(edges=write(self.edges, jnp.stack(edge)[None, :, None], index, 0, slot))

    def with_rows(self, first: Any, nodes: Vertex, edges: Edge, embeddings: Any) -> LoneTree:
        return self.replace(
            nodes=write(self.nodes, jnp.stack(nodes, axis=1), first),
            edges=write(self.edges, jnp.stack(edges, axis=1), first),
            embeddings=jax.tree.map(lambda x, y: write(x, y, first), self.embeddings, embeddings),
        )

    def planted(self, root: mctx.RootFnOutput) -> LoneTree:
        """Starts again from a batch of one root, in the same memory."""
        tree = self.with_rows(ROOT, *new_nodes(root.prior_logits, root.value), root.embedding)
        return tree.replace(root=jnp.int32(ROOT), used=jnp.int32(1))

    def thinned(self) -> LoneTree:
        """Frees all that is not under the root, and at least half of the nodes.

        An edge to a dropped node keeps its statistics.
        """
        every, most = Vertex(*self.nodes.T), self.capacity // 2
        parents = whole(every.parent)

        def inherit(index: Array, inside: Array) -> Array:
            above = at(parents, index)
            return write(inside, ((above != NOWHERE) & at(inside, abs(above)))[None], index)

        top = jnp.arange(self.capacity) == self.root
        visits = every.visits * jax.lax.fori_loop(self.root + 1, self.used, inherit, top)
        # A node has more visits than its children, so what reaches a bar is still a tree.
        bar = jax.lax.while_loop(lambda bar: jnp.sum(visits >= bar) > most, lambda x: 2 * x, 1.0)
        kept = visits >= bar
        places = jnp.where(kept, jnp.cumsum(kept) - 1, NOWHERE)
        order = jnp.flatnonzero(kept, size=most)

        def renumber(links: Array) -> Array:
            return jnp.where(links == NOWHERE, NOWHERE, at(places, abs(whole(links))))

        def move_up(part: Array, tree: LoneTree) -> LoneTree:
            old = jax.lax.dynamic_slice_in_dim(jnp.pad(order, (0, _MOVED)), part * _MOVED, _MOVED)
            nodes, edges = tree.node(old), tree.edges_of(old)
            nodes = nodes._replace(parent=renumber(nodes.parent))
            edges = edges._replace(child=renumber(edges.child))
            return tree.with_rows(part * _MOVED, nodes, edges, tree.embeddings_of(old))

        tree = jax.lax.fori_loop(0, -(-jnp.sum(kept) // _MOVED), move_up, self)
        return tree.replace(root=jnp.int32(ROOT), used=jnp.sum(kept))

    def best_line(self) -> Int[Array, " plies"]:
        """Returns the moves that both sides would play from the root, padded with NOWHERE."""

        def follow(node: Array, _: None) -> tuple[Array, Array]:
            edge = self.edge(abs(node), jnp.argmax(self.edges_of(abs(node)).merit))
            seen = (node != NOWHERE) & (edge.visits > 0)
            child, move = (jnp.where(seen, whole(x), NOWHERE) for x in (edge.child, edge.move))
            return child, move

        return jax.lax.scan(follow, self.root, length=_LONGEST_LINE)[1]


def whole(number: Any) -> Int[Array, "..."]:
    return jnp.asarray(number).astype(jnp.int32)


def write(array: Array, block: Array, *corner: Any) -> Array:
    """Unlike a scatter, this lets a CPU compile a whole loop as one kernel."""
    starts = [whole(x) for x in (*corner, *[0] * (array.ndim - len(corner)))]
    block = block.astype(array.dtype)
    return jax.lax.dynamic_update_slice(array, block, starts, allow_negative_indices=False)
