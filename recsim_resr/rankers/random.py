"""Every user gets the items in a random order of their own."""

import numpy as np

from recsim_resr.data.splits import Training
from recsim_resr.ranking.base import Ranker
from recsim_resr.settings import AgentSettings


class RandomRanker(Ranker):
    def start_run(self, seed: int, training: Training) -> None:
        self._seed, self._shape = seed, training.positives.shape

    def scores(self) -> np.ndarray:
        return np.random.default_rng(self._seed).random(self._shape, np.float32)


def build(shape: tuple[int, int], settings: AgentSettings) -> Ranker:
    return RandomRanker()
