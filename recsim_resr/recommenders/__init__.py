"""Entities that act and learn."""

from recsim_resr.recommenders.base import Catalogue, SlateRecommender
from recsim_resr.recommenders.baselines import OracleRecommender, RandomRecommender
from recsim_resr.recommenders.ddpg import DdpgRecommender
from recsim_resr.recommenders.ddpg_settings import DdpgSettings
from recsim_resr.recommenders.plus import ResrPlusRecommender
from recsim_resr.recommenders.plus_settings import ResrPlusSettings
from recsim_resr.recommenders.resr import ResrRecommender
from recsim_resr.recommenders.resr_settings import ResrSettings, SlateQSettings

__all__ = [
    "Catalogue",
    "DdpgRecommender",
    "DdpgSettings",
    "OracleRecommender",
    "RandomRecommender",
    "ResrPlusRecommender",
    "ResrPlusSettings",
    "ResrRecommender",
    "ResrSettings",
    "SlateQSettings",
    "SlateRecommender",
]
