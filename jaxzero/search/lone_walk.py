"""PUCT search in one tree, with many leaves to a call of the network.

A wave's descents run one after another. Each leaves a pending visit on its path, which makes that
path look worse to the next, so they spread over different leaves. With one leaf to a wave, this is
the search of `puct.py`.

On several cores, XLA compiles a loop as one kernel only if its body is at most eight small ones.
That is some twenty times as fast, so the loops here carry and write few arrays.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jaxtyping import Array, Float, Int

from jaxzero.search.forcing import prior_weight
from jaxzero.search.lone_tree import Edge, LoneTree, Vertex, new_nodes, whole, write
from jaxzero.search.node import NOWHERE, WIN
from jaxzero.search.settings import SearchSettings
from jaxzero.search.tree import at
from jaxzero.search.walk import Expand

WIDTHS = 4, 32, 256  # The batches of leaves that the network is compiled for.
_VISITS_PER_LANE = 16  # Lanes learn nothing from each other, so a small tree gets narrow waves.
_VIRTUAL_LOSS = 0.1  # How far below an edge's Q a pending visit is taken to be.
_PENDING = Edge._fields.index("pending")


def search_on(
    tree: LoneTree,
    expand: Expand,
    settings: SearchSettings,
    proofs: bool,
    goal: Int[Array, ""],
    waves: Int[Array, ""],
    widths: Sequence[int] = WIDTHS,
) -> LoneTree:
    """Runs at most `waves` waves, until the root has `goal` visits or the tree is full."""

    def wanted(tree: LoneTree) -> Array:
        return jnp.minimum(goal - tree.visits, 1 + tree.visits // _VISITS_PER_LANE)

    def goes_on(so_far: tuple[LoneTree, Array]) -> Array:
        tree, left = so_far
        return (left > 0) & (tree.visits < goal) & (tree.used + widths[-1] <= tree.capacity)

    def suits(lanes: int, so_far: tuple[LoneTree, Array]) -> Array:
        """A wave takes the widest batch that it at least half fills."""
        filled = [(2 * wanted(so_far[0]) >= width) * width for width in widths]
        return goes_on(so_far) & (lanes == jnp.max(jnp.array([widths[0], *filled])))

    def one_wave(lanes: int, so_far: tuple[LoneTree, Array]) -> tuple[LoneTree, Array]:
        count = jnp.minimum(wanted(so_far[0]), lanes)
        tree, ends = _descend(so_far[0], count, lanes, settings)
        step, children = expand(whole(tree.edge(*ends.T).move), tree.embeddings_of(ends[:, 0]))
        return _back_up(tree, ends, count, step, children, proofs), so_far[1] - 1

    def each_width(so_far: tuple[LoneTree, Array]) -> tuple[LoneTree, Array]:
        for lanes in widths:
            so_far = jax.lax.while_loop(partial(suits, lanes), partial(one_wave, lanes), so_far)
        return so_far

    return jax.lax.while_loop(goes_on, each_width, (tree, waves))[0]


def _scores(node: Vertex, edges: Edge, at_root: Array, settings: SearchSettings) -> Array:
    drop: Any = settings.first_play_penalty
    if settings.first_play_reduction:
        drop += settings.first_play_reduction * jnp.sqrt(jnp.sum(edges.prior * (edges.visits > 0)))
    unvisited = node.value - drop * jnp.where(at_root, settings.root_first_play, 1)
    begun = edges.visits + edges.pending
    q = jnp.where(edges.visits > 0, edges.q, unvisited)
    q -= _VIRTUAL_LOSS * edges.pending / jnp.maximum(begun, 1)
    pull = prior_weight(node.visits, settings.exploration)
    return q + pull * edges.prior / (1 + begun) + edges.verdict


@jax.named_scope("descend")
def _descend(
    tree: LoneTree, count: Int[Array, ""], lanes: int, settings: SearchSettings
) -> tuple[LoneTree, Int[Array, "lanes 2"]]:
    """Follows the best scores from the root, `count` times, to an edge that is new or proven.

    Returns the node and the slot of each such edge.
    """

    def step(walk: tuple[Array, Array]) -> tuple[Array, Array]:
        so_far, node = tree.replace(edges=walk[0]), walk[1][2]
        scores = _scores(tree.node(node), so_far.edges_of(node), node == tree.root, settings)
        edge = so_far.edge(node, slot := jnp.argmax(scores))
        onward = jnp.where(edge.proof > 0, NOWHERE, whole(edge.child))
        marked = write(so_far.edges, (edge.pending + 1)[None, None, None], node, _PENDING, slot)
        return marked, jnp.stack([node, slot, onward])

    def one_lane(lane: Array, so_far: tuple[Array, Array]) -> tuple[Array, Array]:
        start = so_far[0], jnp.full(3, tree.root)
        edges, end = jax.lax.while_loop(lambda walk: walk[1][2] != NOWHERE, step, start)
        return edges, write(so_far[1], end[None, :2], lane)

    start = tree.edges, jnp.zeros((lanes, 2), jnp.int32)
    edges, ends = jax.lax.fori_loop(0, count, one_lane, start)
    return tree.replace(edges=edges), ends


class _Climb(NamedTuple):
    """A visit on its way up, at one edge. Its value is from the side of that edge's mover."""

    node: Float[Array, "*lanes"]
    slot: Float[Array, "*lanes"]
    child: Float[Array, "*lanes"]  # A new node for the edge to lead to, or NOWHERE.
    value: Float[Array, "*lanes"]
    proof: Float[Array, "*lanes"]  # If that value is exact, the plies to the end, and else 0.
    counts: Float[Array, "*lanes"]  # With 0, it only takes back its pending visits.


@jax.named_scope("back_up")
def _back_up(
    tree: LoneTree,
    ends: Int[Array, "lanes 2"],
    count: Int[Array, ""],
    step: mctx.RecurrentFnOutput,
    embeddings: Any,
    proofs: bool,
) -> LoneTree:
    """Adds a wave's leaves as nodes, and carries their values up to the root."""
    (node, slot), lane = ends.T, jnp.arange(len(ends))
    known = tree.edge(node, slot).proof > 0
    same = (node[:, None] == node[None]) & (slot[:, None] == slot[None])
    new = ~known & ~jnp.any(same & (lane[None] < lane[:, None]), axis=1)  # Lanes may collide.
    nodes, edges = new_nodes(step.prior_logits, step.value)
    nodes = nodes._replace(
        parent=node, slot=slot, reward=step.reward, discount=step.discount, visits=new
    )
    climbs = _Climb(
        node,
        slot,
        child=jnp.where(new, tree.used + lane, NOWHERE),
        value=step.reward + step.discount * step.value,
        proof=(step.discount == 0) & proofs,
        counts=new | known,
    )
    starts = jnp.stack(climbs, axis=1)
    tree = tree.with_rows(tree.used, nodes, edges, embeddings)

    def level(walk: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        so_far, climb = tree.replace(nodes=walk[0], edges=walk[1]), _Climb(*walk[2])
        node, edge, above = _visit(so_far.node(climb.node), so_far.edge(*climb[:2]), climb)
        so_far = so_far.with_node(climb.node, node).with_edge(climb.node, climb.slot, edge)
        above = above._replace(node=jnp.where(climb.node == tree.root, NOWHERE, above.node))
        return so_far.nodes, so_far.edges, jnp.stack(above)

    def one_lane(lane: Array, arrays: tuple[Array, Array]) -> tuple[Array, Array]:
        start = *arrays, at(starts, lane)
        return jax.lax.while_loop(lambda walk: walk[2][0] != NOWHERE, level, start)[:2]

    nodes, edges = jax.lax.fori_loop(0, count, one_lane, (tree.nodes, tree.edges))
    return tree.replace(nodes=nodes, edges=edges, used=tree.used + count)


def _visit(node: Vertex, edge: Edge, climb: _Climb) -> tuple[Vertex, Edge, _Climb]:
    """Counts a visit at one edge and its node, and says what goes on to the edge above."""
    news = (climb.counts > 0) & (edge.proof == 0)
    proves = news & (climb.proof > 0)
    value = jnp.where(news, climb.value, edge.q)
    edge = edge._replace(
        child=jnp.maximum(edge.child, climb.child),
        visits=edge.visits + climb.counts,
        pending=edge.pending - 1,
        q=jnp.where(proves, value, edge.q + (value - edge.q) / (edge.visits + 1)),
        proof=jnp.where(proves, climb.proof, edge.proof),
    )
    # A win takes as long as its first proof, and anything else as long as the longest.
    plies = jnp.where(value >= WIN, climb.proof, jnp.maximum(node.proof, climb.proof))
    node = node._replace(
        visits=node.visits + climb.counts,
        value=node.value + climb.counts * (value - node.value) / (node.visits + 1),
        unproven=node.unproven - proves,
        best=jnp.where(proves, jnp.maximum(node.best, value), node.best),
        proof=jnp.where(proves & ~node.solved, plies, node.proof),
    )
    above = climb._replace(
        node=node.parent,
        slot=node.slot,
        child=jnp.float32(NOWHERE),
        value=node.reward + node.discount * jnp.where(node.solved, node.best, value),
        proof=node.solved * (node.proof + 1),
    )
    return node._replace(value=jnp.where(node.solved, node.best, node.value)), edge, above
