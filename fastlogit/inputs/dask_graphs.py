"""Several Dask collections in one graph, so that their rows pair up.

A shuffle gives its rows in a new order each time it runs. Dask's optimiser pushes each collection's choice of
columns below the shuffle, and so makes two shuffles of one, even within a single `dask.compute`. Collections
with a shuffle are therefore joined as they were written.
"""

import re
from collections.abc import Iterable, Sized
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from dask.core import flatten, get_dependencies
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from fastlogit.errors import InputError

_ANY_SHUFFLE = re.compile("shuffle|p2p")
_UNORDERED_SHUFFLE = re.compile("diskshuffle-|p2pshuffle-|hashjoinp2p-")


def compute_together(values: tuple[Any, ...]) -> tuple[Any, ...]:
    lazy = {place: value for place, value in enumerate(values) if dask.is_dask_collection(value)}
    computed = list(values)
    blocks = dask.compute(*delayed_together(values))
    for place, collection in lazy.items():
        join, arguments = collection.__dask_postcompute__()
        computed[place] = join(blocks[place], *arguments)
    return tuple(computed)


def delayed_together(values: Iterable[Any]) -> list[Any]:
    """Each collection's blocks as delayed values of one graph, nested as its keys are; None for the rest."""
    graph: dict[Any, Any] = {}
    keys: list[Any] = []
    orders: list[set[str]] = []
    sorted_by_index = True
    for value in values:
        if dask.is_dask_collection(value):
            own_graph, own_keys = _graph_of(value)
            graph |= own_graph
            keys.append(own_keys)
            if np.ndim(getattr(value, "_meta", 0)) > 0:
                orders.append(_ordering_shuffles(own_graph, list(flatten(own_keys))))
                sorted_by_index &= getattr(value, "known_divisions", False)
        else:
            keys.append(None)
            if isinstance(value, Sized) and not isinstance(value, str) and getattr(value, "ndim", 1) != 0:
                orders.append(set())
                sorted_by_index = False
    if not sorted_by_index and any(order != orders[0] for order in orders):
        raise InputError(
            "The arguments do not come from the same Dask shuffle (a merge, sort or set_index), whose rows "
            "have a new order at each run, so their rows may not match. Take them all from one frame, "
            "without .values or .compute(), or call .persist() on that frame first."
        )
    layer = f"together-{uuid4().hex}"
    shared = HighLevelGraph.from_collections(layer, graph, dependencies=())

    def delayed(key: Any) -> Any:
        return list(map(delayed, key)) if isinstance(key, list) else Delayed(key, shared, layer=layer)

    return [None if own is None else delayed(own) for own in keys]


def _graph_of(collection: Any) -> tuple[dict[Any, Any], list[Any]]:
    graph = dict(collection.__dask_graph__())
    if hasattr(collection, "simplify") and not any(_ANY_SHUFFLE.search(_name(key)) for key in graph):
        # This reads only the columns in use. A full optimisation would also fuse partitions, unequally.
        collection = collection.simplify()
        graph = dict(collection.__dask_graph__())
    return graph, collection.__dask_keys__()


def _name(key: Any) -> str:
    return str(key[0] if isinstance(key, tuple) else key)


def _ordering_shuffles(graph: dict[Any, Any], keys: list[Any]) -> set[str]:
    """The shuffles that order the rows. What the first and last blocks both need is only a summary."""
    if not any(_UNORDERED_SHUFFLE.match(_name(key)) for key in graph):
        return set()
    own = _needed(graph, keys[0]) ^ (_needed(graph, keys[-1]) if len(keys) > 1 else set())
    return {name for name in map(_name, own) if _UNORDERED_SHUFFLE.match(name)}


def _needed(graph: dict[Any, Any], key: Any) -> set[Any]:
    needed, waiting = {key}, [key]
    while waiting:
        new = get_dependencies(graph, waiting.pop()) - needed
        needed |= new
        waiting += new
    return needed
