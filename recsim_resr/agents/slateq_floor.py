"""A control: slateq with ε at its floor as soon as learning starts."""

from recsim_resr.recommenders import ResrRecommender, SlateQSettings
from recsim_resr.settings import Fraction


class Settings(SlateQSettings):
    epsilon_start: Fraction = 0.01


SEES = ResrRecommender.SEES
build = ResrRecommender
