"""Work that follows the number of active rows, although XLA's shapes are static."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

# Pairs of user and item scored at a time: their activations fit a core's L2 cache.
_PAIRS_PER_CHUNK = 1024


def users_per_chunk(num_items: int) -> int:
    return min(max(_PAIRS_PER_CHUNK // num_items, 1), 8)


def map_rows(fn: Callable[[Any], Any], inputs: Any, mask: tf.Tensor, out: Any, chunk: int) -> Any:
    """Replaces the rows of `out` where `mask` holds by `fn` of the same rows of `inputs`.

    `inputs` and `out` are nests of tensors. `fn` gets `chunk` rows at a time and must treat each
    row alone. It is not differentiated.
    """
    size = mask.shape[0]
    chunk = min(chunk, size)
    selected = tf.cast(mask, tf.int32)
    count = tf.reduce_sum(selected)
    # Unselected rows all land on a spare last place.
    places = tf.where(mask, tf.cumsum(selected, exclusive=True), size)
    order = tf.scatter_nd(places[:, None], tf.range(size), [size + 1])

    def next_chunk(start: tf.Tensor, filled: Any) -> tuple[tf.Tensor, Any]:
        # The last chunk repeats its last row, which writes the same result again.
        rows = tf.gather(order, tf.minimum(start + tf.range(chunk), count - 1))
        results = fn(tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), inputs))
        return start + chunk, tf.nest.map_structure(
            lambda whole, part: tf.tensor_scatter_nd_update(whole, rows[:, None], part),
            filled,
            results,
        )

    return tf.while_loop(
        lambda start, _: start < count, next_chunk, (tf.constant(0), out), parallel_iterations=1
    )[1]
