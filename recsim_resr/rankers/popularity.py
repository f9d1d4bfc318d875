"""Items in order of their number of training positives, for every user alike."""

import numpy as np

from recsim_resr.data.splits import Training
from recsim_resr.ranking.base import Ranker
from recsim_resr.settings import AgentSettings


class PopularityRanker(Ranker):
    def start_run(self, seed: int, training: Training) -> None:
        self._positives = training.positives

    def scores(self) -> np.ndarray:
        return np.broadcast_to(self._positives.sum(axis=0), self._positives.shape)


def build(shape: tuple[int, int], settings: AgentSettings) -> Ranker:
    return PopularityRanker()
