"""Stateless draws that give the same numbers with and without XLA."""

from typing import Any

import tensorflow as tf


def uniform(shape: Any, seed: tf.Tensor) -> tf.Tensor:
    """Uniform on the open interval (0, 1), so that quantile functions stay finite."""
    # The public op first scrambles the seed with a second Philox, which doubles compile time;
    # our seeds are hashes already.
    words = tf.bitwise.bitwise_and(tf.cast(seed, tf.int64), 0xFFFFFFFF)
    philox_key = tf.bitwise.bitwise_or(tf.bitwise.left_shift(words[:1], 32), words[1:])
    bits = tf.raw_ops.StatelessRandomUniformFullIntV2(
        shape=tf.constant(list(shape), tf.int32),
        key=tf.bitcast(philox_key, tf.uint64),
        counter=tf.zeros([2], tf.uint64),
        alg=tf.random.Algorithm.PHILOX.value,
        dtype=tf.uint32,
    )
    # XLA and TensorFlow agree on the bits, but make floats from different ends of them.
    return (tf.cast(tf.bitwise.right_shift(bits, 9), tf.float32) + 0.5) * 2.0**-23


def index_below(limit: tf.Tensor | int, level: tf.Tensor) -> tf.Tensor:
    """Turns uniform draws into integers in [0, limit)."""
    scaled = tf.cast(level * tf.cast(limit, level.dtype), tf.int32)
    return tf.maximum(tf.minimum(scaled, limit - 1), 0)
