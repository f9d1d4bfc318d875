"""DDPG made personal: tuned OU drift, pretrained vectors and an auxiliary loss."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from recsim_resr.ranking.replayed import ReplayedRanker, ReplayedSettings
from recsim_resr.settings import Fraction


class Settings(ReplayedSettings):
    theta: Fraction = 0.1
    embedding_size: PositiveInt = 128
    hidden_size: PositiveInt = 64
    residual: bool = True
    critic: Literal["action", "item"] = "item"
    tau: Fraction = 0.05
    learning_rate: PositiveFloat = 2e-5
    critic_learning_rate: PositiveFloat = 3e-3
    batch_size: PositiveInt = 256
    update_period: PositiveInt = 8
    learning_starts: NonNegativeInt = 200
    replay_size: PositiveInt = 500_000
    supervised_weight: NonNegativeFloat = 1.0
    epochs: int = Field(default=1, ge=1, le=10_000)
    pretrain: bool = True


build = ReplayedRanker
