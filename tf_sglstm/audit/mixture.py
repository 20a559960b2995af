"""Turns evidence into the odds that a sentence is true, and so finds the level of noise.

The fit of an unrelated sentence is N(0, 1). A true one's is N(mu, 1). Both mu and the prior odds
are linear in the sentence's traits, and are fitted to the collection by maximum likelihood.
"""

import numpy as np
from scipy import optimize, special

LEAST_SHIFT = 1.0  # Nearer to noise than this, true text could not be told from it.
SHRINKAGE = 1.0
FIRMEST_PRIOR = 4.0  # in log-odds, so that strong evidence can always overturn it


def log_odds(
    fit: np.ndarray, traits: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each sentence's prior log-odds, and what its fit adds. `traits` is [sentences, traits]."""
    traits = (traits - traits.mean(0)) / np.maximum(traits.std(0), 1e-6)
    design = np.column_stack([np.ones(len(fit)), traits])

    def terms(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        prior, shift = parameters.reshape(2, -1) @ design.T
        mu = LEAST_SHIFT + np.logaddexp(0, shift)
        return prior, mu * fit - mu**2 / 2

    def loss(parameters: np.ndarray) -> float:
        prior, ratio = terms(parameters)
        likelihood = np.logaddexp(special.log_expit(-prior), special.log_expit(prior) + ratio)
        return float(SHRINKAGE * parameters @ parameters / 2 - weights @ likelihood) / len(fit)

    best = optimize.minimize(loss, np.zeros(2 * design.shape[1]), method="L-BFGS-B")
    prior, ratio = terms(best.x)
    return prior.clip(-FIRMEST_PRIOR, FIRMEST_PRIOR), ratio
