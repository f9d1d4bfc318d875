"""Finds the no-click logit at which random slates get a given click-through rate."""

import numpy as np
from scipy import optimize, special

_SLATES = 50_000


def no_click_logit_for(ctr: float, users: np.ndarray, items: np.ndarray, slate_size: int) -> float:
    """A Monte Carlo estimate for users in their initial states; the same in every run."""
    rng = np.random.default_rng(0)
    shown_to = users[rng.integers(len(users), size=_SLATES)].astype(float)
    affinities = [
        np.sum(shown_to * items[rng.integers(len(items), size=_SLATES)], axis=1)
        for _ in range(slate_size)
    ]
    appeal = special.logsumexp(affinities, axis=0)
    return optimize.brentq(
        lambda logit: special.expit(appeal - logit).mean() - ctr,
        appeal.min() - 40,
        appeal.max() + 40,
    )
