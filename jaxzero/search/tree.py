"""A batch of search trees, stored so that a node is one row of one array.

`mctx.Tree` keeps a node in eleven arrays, and reading it costs as many cache misses. Here it
costs one gather. `Node.as_mctx` turns the rows back into mctx's form.
"""

import dataclasses
import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxzero.search.node import NOWHERE, ROOT, Listed, Node


@dataclasses.dataclass(frozen=True)
class Layout:
    """Where a node's fields lie in its row. Integers are stored as floats, exact up to 2^24."""

    slots: int
    listed: bool  # Whether a node lists its moves. Otherwise slot i is action i.
    proofs: bool
    dtype: np.dtype

    def new_nodes(self, priors: Float[Array, "batch actions"] | Listed, values: Array) -> Node:
        return jax.vmap(Node.new, (0, 0, None))(priors, values.astype(self.dtype), self.proofs)

    def unused_node(self) -> Node:
        """Returns a batch of one."""
        zeros = jnp.zeros((1, self.slots))
        prior = Listed(zeros, zeros.astype(jnp.int32), jnp.ones(1, bool)) if self.listed else zeros
        return self.new_nodes(prior, jnp.zeros(1)).replace(visits=jnp.zeros(1, jnp.int32))

    @functools.cached_property
    def _fields(self) -> Node:
        return jax.eval_shape(self.unused_node)

    @functools.cached_property
    def columns(self) -> Node:
        """The first column of each field."""
        fields, structure = jax.tree.flatten(self._fields)
        ends = np.cumsum([field.size for field in fields]).tolist()
        return jax.tree.unflatten(structure, [0, *ends[:-1]])

    def pack(self, nodes: Node) -> Float[Array, "*batch columns"]:
        batch = nodes.value.shape
        fields = [field.reshape(*batch, -1).astype(self.dtype) for field in jax.tree.leaves(nodes)]
        return jnp.concatenate(fields, axis=-1)

    def unpack(self, rows: Float[Array, "*batch columns"]) -> Node:
        def field(like: jax.ShapeDtypeStruct, start: int) -> Array:
            columns = rows[..., start : start + math.prod(like.shape)]
            return columns.reshape(*rows.shape[:-1], *like.shape[1:]).astype(like.dtype)

        return jax.tree.map(field, self._fields, self.columns)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Trees:
    """Node 0 is the root, and a parent always comes before its children."""

    rows: Float[Array, "batch nodes columns"]
    embeddings: Any  # [batch, nodes, ...]: what the recurrent function needs to go on from a node.
    layout: Layout = dataclasses.field(metadata={"static": True})

    @classmethod
    def plant(cls, root: mctx.RootFnOutput, *, proofs: bool = False) -> Trees:
        """Returns trees of one node each. Illegal moves must have the logit `ILLEGAL`."""
        listed = isinstance(root.prior_logits, Listed)
        slots = (root.prior_logits.logits if listed else root.prior_logits).shape[-1]
        layout = Layout(slots, listed, proofs, jnp.promote_types(root.value.dtype, jnp.float32))
        rows = layout.pack(layout.new_nodes(root.prior_logits, root.value))
        return cls(rows[:, None], jax.tree.map(lambda x: x[:, None], root.embedding), layout)

    @property
    def capacity(self) -> int:
        return self.rows.shape[1]

    @property
    def nodes(self) -> Node:
        return self.layout.unpack(self.rows)

    @property
    def roots(self) -> Node:
        return self.layout.unpack(self.rows[:, ROOT])

    def with_roots(self, roots: Node) -> Trees:
        return dataclasses.replace(self, rows=self.rows.at[:, ROOT].set(self.layout.pack(roots)))

    def read(self, game: Int[Array, " lanes"], index: Int[Array, " lanes"]) -> Node:
        # The barrier stops XLA from gathering anew for each field.
        return self.layout.unpack(jax.lax.optimization_barrier(at(self.rows, game, index)))

    def peek(self, game: Array, index: Array, column: Array | int) -> Int[Array, " lanes"]:
        """Reads one whole-number entry of each node."""
        return at(self.rows, game, index, column).astype(jnp.int32)

    def write(self, where: Bool[Array, " lanes"], game: Array, index: Array, nodes: Node) -> Trees:
        rows = put(self.rows, self.layout.pack(nodes), where, game, index)
        return dataclasses.replace(self, rows=rows)

    def record(self, where: Array, game: Array, index: Array, nodes: Node) -> Trees:
        """Like `write`, for only the fields that visits change."""
        changing = self.layout.columns.parent
        rows = put(
            self.rows, self.layout.pack(nodes)[:, :changing], where, game, index, slice(changing)
        )
        return dataclasses.replace(self, rows=rows)

    def link(self, where: Array, game: Array, index: Array, slot: Array, **edge: Array) -> Trees:
        """Sets one slot of each node, in the fields that `edge` names."""
        columns = jnp.stack([getattr(self.layout.columns, name) + slot for name in edge])
        values = jnp.stack([x.astype(self.rows.dtype) for x in edge.values()])
        return dataclasses.replace(self, rows=put(self.rows, values, where, game, index, columns))

    def grow(self, room: int) -> Trees:
        """Appends `room` unused nodes to every tree."""

        def pad(array: Array, blank: Array | None = None) -> Array:
            shape = (len(array), self.capacity + room, *array.shape[2:])
            unused = (
                jnp.zeros(shape, array.dtype) if blank is None else jnp.broadcast_to(blank, shape)
            )
            return unused.at[:, : self.capacity].set(array)

        return Trees(pad(self.rows, self._blank()), jax.tree.map(pad, self.embeddings), self.layout)

    def subtrees(self, tops: Int[Array, " batch"], capacity: int) -> Trees:
        """Returns the subtree under each of `tops`, which must be a node, as a tree of its own.

        The oldest `capacity` nodes are kept. An edge to a later one keeps its statistics.
        """
        game = jnp.arange(len(tops))[:, None]
        inside = jnp.arange(self.capacity) == tops[:, None]
        if capacity == 1:
            kept, renumbered = tops[:, None], jnp.full_like(inside, NOWHERE, jnp.int32)
        else:
            ancestor = jnp.maximum(self.nodes.parent, ROOT)
            for _ in range(self.capacity.bit_length()):  # Each pass looks twice as far up.
                inside, ancestor = inside | at(inside, game, ancestor), at(ancestor, game, ancestor)
            rank = jnp.cumsum(inside, axis=1) - 1
            inside &= rank < capacity
            renumbered = jnp.where(inside, rank, NOWHERE)
            kept = jnp.full((len(tops), capacity), NOWHERE)
            kept = put(kept, jnp.arange(self.capacity), inside, game, rank)

        def renumber(links: Array) -> Array:
            flat = links.reshape(len(tops), -1)
            new = jnp.where(flat == NOWHERE, NOWHERE, at(renumbered, game, jnp.maximum(flat, 0)))
            return new.reshape(links.shape)

        source = jnp.maximum(kept, 0)
        nodes = self.read(game, source)
        nodes = nodes.replace(
            parent=renumber(nodes.parent),
            onward=renumber(nodes.onward),
            children=renumber(nodes.children),
        )
        rows = jnp.where((kept == NOWHERE)[..., None], self._blank(), self.layout.pack(nodes))
        return Trees(
            rows, jax.tree.map(lambda x: at(x, game, source), self.embeddings), self.layout
        )

    def bare(self) -> Trees:
        """Returns the roots alone, as they were when they were evaluated."""
        roots = self.roots
        prior: Any = roots.logits
        if roots.moves is not None and roots.complete is not None:
            prior = Listed(prior, roots.moves, roots.complete)
        root = mctx.RootFnOutput(
            prior_logits=prior,
            value=roots.raw_value,
            embedding=jax.tree.map(lambda x: x[:, ROOT], self.embeddings),
        )
        return Trees.plant(root, proofs=self.layout.proofs)

    def _blank(self) -> Float[Array, " columns"]:
        return self.layout.pack(self.layout.unused_node())[0]


def at(array: Array, *index: Array | int | slice) -> Array:
    """Reads `array[index]`, without the code that wraps and checks indices."""
    return array.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def put(array: Array, values: Array, where: Array, game: Array, *index: Any) -> Array:
    """Writes `array[game, *index]` in the lanes that `where` marks."""
    entries = array.at[jnp.where(where, game, len(array)), *index]
    return entries.set(values.astype(array.dtype), mode="drop", wrap_negative_indices=False)
