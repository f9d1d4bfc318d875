"""Small worlds, and quick ways to watch them."""

import sys

import numpy as np

import recsim_resr
from recsim_resr.ng import TFRuntime, log_probability, tf

COMMAND = [sys.executable, "-m", "recsim_resr"]
TINY_WORLD = {"max_users": 8, "num_items": 12, "num_topics": 4, "episode_length": 10}
TINY_LEARNER = {
    "heads": 3,
    "window": 3,
    "state_size": 6,
    "hidden_size": 5,
    "batch_size": 8,
    "learning_starts": 4,
    "update_period": 2,
    "target_period": 15,
    "replay_size": 40,
    "learning_rate": 0.01,
}
BUSY = TINY_WORLD | {"no_click_logit": 0.5, "fatigue_tolerance": 2.5}
TINY_RESR = BUSY | {f"agent.{key}": value for key, value in TINY_LEARNER.items()}


def story_of(scenario, agent, seed=0, **settings):
    return recsim_resr.simulation(scenario, agent, seed, settings=settings, runtime="eager").story


def tracer(story, length):
    """A function that gives every field of an episode as an array [step, ...]."""
    runtime = TFRuntime(story.network(), graph_compile=False)

    @tf.function(autograph=False)
    def trajectory():
        values = runtime.trajectory(length)
        return {name: value.map(tf.convert_to_tensor).as_dict for name, value in values.items()}

    return lambda: tf.nest.map_structure(np.asarray, trajectory())


def same_arrays(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


def check_frozen(story):
    """Asserts that a frozen run and its log-probability change nothing; returns the trajectory."""
    story.recommender.frozen = True
    before = story.export_state()
    trajectory = TFRuntime(story.network(), graph_compile=False).trajectory(4)
    total = log_probability.log_probability_from_value_trajectory(
        story.variables, trajectory, 3, False
    )
    assert np.isfinite(total)
    assert same_arrays(before, story.export_state())
    return trajectory


def flags(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
