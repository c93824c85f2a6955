"""Comparing a chain's averages with a law, in units of their Monte Carlo error."""

import numpy as np

import mppkit as mpp

LIMIT = 4.5  # a correct sampler exceeds it about once in 30,000 comparisons


def mean_and_error(draws, batches=50):
    """The mean of correlated draws, along the first axis, and its standard error from batch means."""
    draws = np.asarray(draws, float)
    means = np.array([batch.mean(0) for batch in np.array_split(draws, batches)])
    return draws.mean(0), means.std(0, ddof=1) / np.sqrt(batches)


def z_score(draws, expected, expected_error=0.0):
    """The largest distance between the draws' means and the expected ones, in standard errors."""
    mean, error = mean_and_error(draws)
    return float(np.max(np.abs(mean - expected) / np.maximum(np.hypot(error, expected_error), 1e-12)))


def summaries(model, summary, image=None, draws=2000, sweep=500, seed=1):
    """`summary(chain)` after each sweep of a chain that has settled."""
    chain = mpp.Chain(mpp.Scene(model, image), seed).begin().advance(draws * sweep // 10)
    return np.array([summary(chain.advance(sweep)) for _ in range(draws)], float)
