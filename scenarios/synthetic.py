"""The thesis' fully simulated world: a ring of topics, and users who tire of bad items."""

from recsim_resr.entities import TopicRingCorpus
from recsim_resr.worlds import SyntheticSettings, World

Settings = SyntheticSettings


def build(settings: Settings) -> World:
    return World(
        settings.config(settings.num_items, settings.num_topics),
        user=settings.population,
        corpus=lambda config: TopicRingCorpus(config, quality_sd=settings.quality_sd),
    )
