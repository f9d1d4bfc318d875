import numpy as np
import pytest
from scipy import stats
from support import BUSY, TINY_RESR, same_arrays, story_of, tracer

from recsim_resr import randomness
from recsim_resr.ng import TFRuntime, ed, log_probability, tf

COUNT = 20_000


def draw(make, name="test", step=0):
    with randomness.keyed(tf.constant([7, step]), name):
        return make().numpy()


@pytest.mark.parametrize(
    ("make", "law"),
    [
        (lambda: ed.Normal(tf.fill([COUNT], 1.0), 2.0), stats.norm(1, 2)),
        (lambda: ed.Poisson(tf.fill([COUNT], 1.5)), stats.poisson(1.5)),
        (lambda: ed.Poisson(tf.fill([COUNT], 800.0)), stats.poisson(800)),
        (lambda: ed.Bernoulli(probs=tf.fill([COUNT], 0.2)), stats.bernoulli(0.2)),
        (lambda: ed.Categorical(probs=np.tile([0.25, 0.5, 0.25], (COUNT, 1))), stats.binom(2, 0.5)),
        (lambda: ed.Exponential(tf.ones(COUNT)), stats.expon()),
    ],
)
def test_keyed_draws_follow_their_law_and_repeat(make, law):
    values = draw(make)
    points = law.ppf([0.05, 0.3, 0.5, 0.7, 0.95])
    np.testing.assert_allclose(
        (values[:, None] <= points).mean(axis=0), law.cdf(points), atol=0.012
    )
    np.testing.assert_array_equal(values, draw(make))


def test_names_steps_and_successive_variables_are_independent():
    def normal():
        return ed.Normal(tf.zeros(COUNT), 1.0)

    draws = [draw(normal), draw(normal, name="other"), draw(normal, step=1)]
    draws.append(draw(lambda: [normal(), normal()][1]))
    np.testing.assert_allclose(np.corrcoef(draws), np.eye(4), atol=0.03)


def test_agents_meet_the_same_corpus_and_users_under_one_seed():
    def first_step(story, episode=1):
        story.start_episode(episode)
        values = story.network().initial_step()
        docs, users = values["corpus state"], values["user state"]
        return {
            "docs": docs.get("doc_features").numpy(),
            "users": users.get("user.interest").numpy(),
        }

    story = story_of("synthetic", "random", 3, **BUSY)
    first = first_step(story)
    assert same_arrays(first, first_step(story_of("synthetic", "resr", 3, **TINY_RESR)))
    later = first_step(story, episode=2)
    assert np.array_equal(first["docs"], later["docs"])
    assert not np.array_equal(first["users"], later["users"])
    story.start_run(4)
    assert not np.array_equal(first["docs"], first_step(story)["docs"])


def test_log_probability_sums_the_random_fields_of_a_trajectory():
    story = story_of("synthetic", "random", **BUSY, noise_sd=0.1)
    seen = tracer(story, 2)()
    trajectory = TFRuntime(story.network(), graph_compile=False).trajectory(2)
    total = log_probability.log_probability_from_value_trajectory(
        story.variables, trajectory, 1, graph_compile=False
    )
    state, response = seen["user state"], seen["user response"]
    affinity = np.sum(state["user.interest"][:, :, None] * seen["slate docs"]["doc_features"], -1)
    log_p = tf.nn.log_softmax(np.concatenate([affinity, np.full((2, 8, 1), 0.5)], -1)).numpy()
    quality = np.pad(seen["slate docs"]["doc_quality"][1], ((0, 0), (0, 1)), constant_values=np.nan)
    quality, before = quality[range(8), response["choice"][1]], state["departure.fatigue"][1]
    after = np.select(
        [quality < 0, quality >= 0], [before + 1, np.maximum(before - 0.5, 0)], before
    )
    leaving = stats.logistic.cdf(np.stack([before, after]) - 2.5)
    expected = (
        stats.norm.logpdf(state["user.interest"][0]).sum()
        + stats.norm(0, 0.1).logpdf(state["user.noise"][1]).sum()
        + np.take_along_axis(log_p, response["user.choice"][..., None], -1).sum()
        + stats.bernoulli(leaving).logpmf(response["departure.leaves"]).sum()
        + stats.poisson(0.5 * (response["choice"][0] < 2).sum()).logpmf(
            state["arrival.arrivals"][1]
        )
    )
    assert float(total) == pytest.approx(expected, rel=1e-4)
