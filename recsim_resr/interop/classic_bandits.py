"""RecSim's cluster bandits, which start afresh with each user."""

import functools
from typing import Any

import numpy as np

from recsim_resr.compat import classic
from recsim_resr.interop.classic import ClassicRecommender
from recsim_resr.interop.classic_settings import BanditSettings
from recsim_resr.interop.classic_views import ClusterView
from recsim_resr.ng import Config

SEES = "item topic, item quality, clicks"


def cluster_bandit(algorithm: str, config: Config, settings: BanditSettings) -> ClassicRecommender:
    """`algorithm` names a class in `recsim.agents.bandits.algorithms`."""
    stock_algorithm = getattr(classic.load("bandits.algorithms"), algorithm)

    def with_fresh_seed(num_arms: int, parameters: dict[str, float], seed: int) -> Any:
        # The agent rebuilds its algorithm each step from one seed, which would repeat every draw.
        return stock_algorithm(num_arms, parameters, np.random.randint(2**31))

    make_agent = functools.partial(
        classic.load("layers.cluster_click_statistics").ClusterClickStatsLayer,
        classic.load("cluster_bandit_agent").ClusterBanditAgent,
        alg_ctor=with_fresh_seed,
        ci_scaling=settings.ci_scaling,
    )
    return ClassicRecommender(config, make_agent, learns=False, view=ClusterView)
