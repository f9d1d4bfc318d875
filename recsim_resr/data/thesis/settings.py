"""Tables A.2 and A.3 of the thesis."""

import pydantic
from pydantic import PositiveFloat, PositiveInt


class EncoderSettings(pydantic.BaseModel, frozen=True, extra="forbid"):
    """The autoencoders and supervised contrastive learning. Decoders mirror the encoders."""

    user_layers: tuple[PositiveInt, PositiveInt] = (128, 64)
    item_layers: tuple[PositiveInt, PositiveInt] = (1024, 128)
    dimensions: PositiveInt = 32
    temperature: PositiveFloat = 0.05
    learning_rate: PositiveFloat = 1e-3
    epochs: PositiveInt = 100
    batch_size: int = pydantic.Field(default=256, ge=2)


class SiameseSettings(pydantic.BaseModel, frozen=True, extra="forbid"):
    """Hard labels with the encoders frozen, then free; then soft labels."""

    frozen_rate: PositiveFloat = 1e-2
    frozen_epochs: PositiveInt = 90
    tuning_rate: PositiveFloat = 1e-4
    tuning_epochs: PositiveInt = 10
    soft_rate: PositiveFloat = 5e-4
    soft_epochs: PositiveInt = 100
    decay_steps: PositiveInt = 200
    decay_rate: PositiveFloat = 0.96
    batch_size: PositiveInt = 512
    # The thesis tunes it. It holds 96% of the weights, and so of the arithmetic.
    tune_first_item_layer: bool = False


class ThesisSettings(pydantic.BaseModel, frozen=True, extra="forbid"):
    encoders: EncoderSettings = EncoderSettings()
    siamese: SiameseSettings = SiameseSettings()
