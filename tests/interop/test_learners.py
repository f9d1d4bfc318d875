"""What every stock agent that learns across users must do."""

import io

import numpy as np
import pytest
from interop.small_worlds import simulate, slates, small_world

from recsim_resr.ng import tf

DQN = {
    "learning_starts": 4,
    "batch_size": 4,
    "update_period": 1,
    "target_period": 7,
    "replay_size": 20,
    "epsilon_steps": 10,
    "epsilon_end": 0.3,
}
LEARNERS = {
    "ng-collab": {"history_length": 2},
    "recsim-tabular-q": {"exploration_temperature": 0.9},
    "recsim-slateq": DQN,
    "recsim-full-slate-q": DQN,
}


def same(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


def through_a_file(state):
    file = io.BytesIO()
    np.savez(file, **state)
    file.seek(0)
    return dict(np.load(file, allow_pickle=False))


def acting_values(agent, recommender):
    """The output of whatever picks slates, for a fixed input."""
    if agent == "ng-collab":
        return recommender._model(tf.ones([4, 2], tf.int32), tf.ones([4, 2])).numpy()
    stock = recommender._visits.shared
    if agent == "recsim-tabular-q":
        return np.array(sum(stock._q_value_table.values()))
    return stock._sess.run(stock._net_outputs.q_values, {stock.state_ph: stock.state * 0 + 0.3})


@pytest.mark.parametrize("agent", LEARNERS)
def test_learns_resumes_and_freezes(agent, capfd):
    world = small_world(num_items=3, episode_length=4)
    simulation = simulate(agent, LEARNERS[agent], world)
    story = simulation.story
    story.start_run(3)
    untrained, before = story.export_state(), acting_values(agent, story.recommender)
    for episode in (1, 2):
        simulation.run_episode(episode)
    assert np.abs(acting_values(agent, story.recommender) - before).max() > 1e-4
    saved = through_a_file(story.export_state())
    unbroken = slates(simulation, 3), story.export_state()

    story.start_run(4)
    assert not same(story.export_state(), untrained)
    story.start_run(3)
    assert same(story.export_state(), untrained)

    story.import_state(saved)
    assert slates(simulation, 3) == unbroken[0]
    assert same(story.export_state(), unbroken[1])

    frozen = simulate(agent, LEARNERS[agent], world, frozen=True)
    frozen.story.import_state(unbroken[1])
    loaded = frozen.story.export_state()
    frozen.run_episode(1)
    assert same(frozen.story.export_state(), loaded)
    np.testing.assert_allclose(
        acting_values(agent, frozen.story.recommender), acting_values(agent, story.recommender)
    )

    printed = capfd.readouterr()
    assert printed.out == ""
    assert "cp 1" not in printed.err
    assert tf.executing_eagerly()
    assert tf.compat.v1.control_flow_v2_enabled()
