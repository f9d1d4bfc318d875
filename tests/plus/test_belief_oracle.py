import dataclasses

import numpy as np
import pytest
from support import story_of, tracer

from recsim_resr import UserError
from recsim_resr.entities import QualityDrivenUser
from recsim_resr.learning.belief import Belief
from recsim_resr.recommenders.belief_oracle import BeliefOracleRecommender
from recsim_resr.stories import Story


def test_the_belief_oracle_is_calibrated_and_shows_good_items():
    world = {"initial_users": 100, "fatigue_tolerance": 99, "noise_sd": 0.05, "sensitivity": 0.5}
    seen = tracer(story_of("synthetic", "oracle-belief", **world), 25)()
    belief = Belief(**{name: values[-1] for name, values in seen["recommender state"].items()})
    errors = seen["user state"]["user.interest"][-1] - belief.mean[:, :-1]
    precision = np.linalg.inv(belief.covariance[:, :-1, :-1])
    assert np.einsum("ui,uij,uj->u", errors, precision, errors).mean() == pytest.approx(10, abs=2)
    assert (errors**2).mean() < 0.7 * (seen["user state"]["user.interest"][-1] ** 2).mean()
    assert (seen["slate docs"]["doc_quality"] >= 0).all()


def test_the_belief_oracle_refuses_users_whose_rules_it_lacks():
    with pytest.raises(UserError, match="needs users whose rules it knows"):
        story_of("interest-evolution", "oracle-belief")

    class Fickle(QualityDrivenUser):
        def affinities(self, state, slate_docs):
            return -super().affinities(state, slate_docs)

    world = dataclasses.replace(story_of("synthetic", "random").world, user=Fickle)
    with pytest.raises(UserError, match="needs users whose rules it knows"):
        Story(world, BeliefOracleRecommender, reveal_user_state=True)
