"""The three terms of Eq. 4.3 of the thesis. B heads, U samples, K slots, N items."""

import tensorflow as tf

from recsim_resr.learning.slates import choice_log_probabilities


def td_target(
    reward: tf.Tensor, terminal: tf.Tensor, next_value: tf.Tensor, gamma: float
) -> tf.Tensor:
    """r + γ max Q(s', ·), or r alone for a user who left. All [U]."""
    return tf.stop_gradient(reward + gamma * tf.where(terminal, 0.0, next_value))


def td_loss(q: tf.Tensor, target: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
    """L^RL of §4.3: each head's squared error on its bootstrap sample. q and masks are [B, U]."""
    return tf.reduce_mean(masks * tf.square(q - target))


def choice_loss(slate_affinity: tf.Tensor, choice: tf.Tensor) -> tf.Tensor:
    """L^CE of §4.3. Affinities are [U, K]; a choice [U] of K means no click."""
    log_probabilities = choice_log_probabilities(slate_affinity)
    chosen = tf.one_hot(choice, log_probabilities.shape[1])
    return -tf.reduce_mean(tf.reduce_sum(chosen * log_probabilities, axis=1))


def diversification_loss(q: tf.Tensor, sampled_heads: tf.Tensor) -> tf.Tensor:
    """Algorithm 1: each sampled head's cosine to its most similar other head. q is [U, B, N]."""
    unit = tf.math.l2_normalize(q, axis=-1)
    cosines = tf.matmul(tf.gather(unit, sampled_heads, axis=1), unit, transpose_b=True)
    is_itself = tf.one_hot(sampled_heads, q.shape[1], on_value=True, off_value=False)
    nearest = tf.reduce_max(tf.where(is_itself, -1.0, cosines), axis=-1)
    return tf.reduce_mean(tf.reduce_sum(nearest, axis=1))
