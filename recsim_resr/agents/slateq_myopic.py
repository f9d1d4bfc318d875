"""A control: slateq-floor with γ = 0, so that it doesn't plan."""

from recsim_resr.recommenders import ResrRecommender, SlateQSettings
from recsim_resr.settings import Fraction


class Settings(SlateQSettings):
    epsilon_start: Fraction = 0.01
    gamma: Fraction = 0.0


SEES = ResrRecommender.SEES
build = ResrRecommender
