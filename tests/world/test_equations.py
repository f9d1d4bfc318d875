"""The thesis' world against values worked out by hand."""

import numpy as np
import pytest
from scipy import special

from recsim_resr import entities
from recsim_resr.entities.calibration import no_click_logit_for
from recsim_resr.entities.corpora import ring_means
from recsim_resr.entities.metrics import gini
from recsim_resr.ng import Value, tf

CONFIG = {"num_users": 3, "num_topics": 2, "num_docs": 2, "slate_size": 2}
SLATE = Value(
    doc_features=tf.constant([[[1.0, 0.0], [0.0, 2.0]]] * 3),
    doc_quality=tf.constant([[0.5, -1.0]] * 3),
    doc_length=tf.fill([3, 2], 2.0),
)
GOOD_BAD_NONE = Value(choice=tf.constant([0, 1, 2]))
STATE = Value(interest=tf.constant([[3.0, 1.0]] * 3))


def test_ring_means_are_those_of_figure_a1():
    row = [1.0, 0.6, 0.2, -0.2, -0.6, -1.0, -0.6, -0.2, 0.2, 0.6]
    np.testing.assert_allclose(ring_means(np.array([0, 3]), 10), [row, np.roll(row, 3)])


def test_topic_ring_items_have_the_stated_spread():
    docs = entities.TopicRingCorpus({"num_docs": 5000, "num_topics": 10}).initial_state()
    noise = docs.get("doc_features") - ring_means(docs.get("doc_topic").numpy(), 10)
    assert np.std(noise) == pytest.approx(0.7, abs=0.01)
    assert np.std(docs.get("doc_quality")) == pytest.approx(0.1, abs=0.005)
    assert docs.get("doc_id").numpy()[[0, -1]].tolist() == [1, 5000]


def test_choice_follows_the_printed_formula_at_ln_7():
    user = entities.QualityDrivenUser(CONFIG, no_click_logit=np.log(7))
    choice = user.next_response(STATE, SLATE).get("choice")
    scores = np.array([np.exp(3), np.exp(2), 7])
    np.testing.assert_allclose(
        choice.distribution.probs_parameter()[0], scores / scores.sum(), 1e-5
    )


@pytest.mark.parametrize(("reward", "paid"), [("click", 1), ("time", 2 * special.expit(-0.5))])
def test_reward_and_consumed_time(reward, paid):
    user = entities.QualityDrivenUser(CONFIG, reward=reward)
    response = user.next_response(
        Value(interest=tf.constant([[99.0, 0], [-99, -99], [99, 0]])), SLATE
    )
    np.testing.assert_allclose(response.get("reward"), [paid, 0, paid], rtol=1e-6)
    np.testing.assert_allclose(response.get("consumed_time")[:2], [0.755081, -1], rtol=1e-5)


def test_transition_after_a_good_item_a_bad_item_and_no_click():
    moved = entities.QualityDrivenUser(CONFIG).next_state(STATE, GOOD_BAD_NONE, SLATE)
    expected = [[1.01 * 2.9, 1.01 * 0.95], [0.99 * 3.3, 0.99 * 0.9], [3, 1]]
    np.testing.assert_allclose(moved.get("interest").value, expected, rtol=1e-6)


def test_noise_joins_inside_the_bracket_and_only_on_a_click():
    moved = entities.QualityDrivenUser(CONFIG, noise_sd=0.3).next_state(STATE, GOOD_BAD_NONE, SLATE)
    noise = moved.get("noise")
    assert float(noise.distribution.scale) == pytest.approx(0.3)
    expected = [1.01 * (np.array([2.9, 0.95]) + noise.numpy()[0]), [3, 1]]
    np.testing.assert_allclose(moved.get("interest").value[::2], expected, atol=1e-5)


def test_fatigue_and_the_chance_of_leaving():
    departure = entities.FatigueDeparture(CONFIG)
    for before, after in [([0.2, 3.0, 2.0], [0, 4, 2]), ([2.0, 0.0, 0.0], [1.5, 1, 0])]:
        inputs = Value(fatigue=tf.constant(before)), GOOD_BAD_NONE, SLATE
        assert departure.next_state(*inputs).get("fatigue").numpy().tolist() == after
        chance = departure.next_response(*inputs).get("leaves").distribution.probs_parameter()
        np.testing.assert_allclose(chance, 1 / (1 + np.exp(4 - np.array(after))), rtol=1e-5)


def test_arrival_rate_is_half_the_previous_clicks():
    arrival = entities.ClickDrivenArrival(CONFIG)
    arrivals = arrival.next_state(arrival.initial_state(), GOOD_BAD_NONE).get("arrivals")
    assert float(arrivals.distribution.rate) == 1.0


def test_gini_by_hand():
    assert [gini(np.array(c)) for c in ([2, 2], [0, 0, 0, 5], [3, 1], [0, 0])] == [0, 0.75, 0.25, 0]


def test_calibration_solves_for_the_click_rate():
    # Two items of utility e each: 2e / (2e + ρ) = 0.1 at ρ = 18e.
    logit = no_click_logit_for(0.1, np.ones((3, 1)), np.ones((4, 1)), slate_size=2)
    assert logit == pytest.approx(1 + np.log(18))


def test_embedded_users_keep_their_own_side_features():
    users = np.float32([[1, 2], [3, 4], [5, 6]])
    state = entities.EmbeddedInterests({"num_users": 200}, users, -users[:, :1]).initial_state()
    assert set(state.get("row").numpy()) == {0, 1, 2}
    np.testing.assert_array_equal(state.get("interest"), users[state.get("row")])
    np.testing.assert_array_equal(state.get("side_features"), -state.get("interest")[:, :1])
