"""Compiled: the Voigt profile, a normal density convolved with Cauchy's."""

import math

# The real and imaginary parts of two poles and of their residues, which with their mirror images give the
# profile to 0.0003 of its height. They were fitted to scipy.special.voigt_profile by least squares.
NEAR = 0.63239077, 1.74785973, 0.52572189, -1.10711921
FAR = 1.9997997, 1.68620539, -0.20750784, 0.06360799
# The share, mean and sd of four normal distributions whose mixture stands for the exponential one.
# They were fitted to scipy.stats.exponnorm, which they give to 0.003 of its height up to a skew of 0.5.
DECAY = (0.37, 0.265, 0.163), (0.354, 0.88, 0.406), (0.214, 1.816, 0.778), (0.062, 3.197, 1.466)
MOST_SKEW = 0.9


def _pair(square: float, sigma: float, gamma: float, pole: tuple[float, ...]) -> tuple[float, float]:
    """Return the numerator and the denominator of what a pole and its mirror image add."""
    real = pole[0] * sigma
    imaginary = pole[1] * sigma + gamma
    size = real * real + imaginary * imaginary
    numerator = pole[2] * imaginary * (square + size) + pole[3] * real * (square - size)
    return numerator, (square + size) ** 2 - 4.0 * real * real * square


def voigt(offset: float, sigma: float, gamma: float) -> float:
    """Return the Voigt density at an offset from its centre. Either width may be 0."""
    a, b = _pair(offset**2, sigma, gamma, NEAR)
    c, d = _pair(offset**2, sigma, gamma, FAR)
    return (a * d + c * b) / (b * d)  # a / b + c / d, with one division


def widths(share: float) -> tuple[float, float]:
    """Return sigma and gamma for a full width of 1, of which the Lorentzian's is this share (Olivero)."""
    gaussian = math.sqrt(max((1.0 - 0.5346 * share) ** 2 - (0.4654 * share) ** 2, 0.0))
    return gaussian / math.sqrt(8.0 * math.log(2.0)), share / 2.0


def _delayed(
    offset: float, sigma: float, gamma: float, skew: float, delay: tuple[float, float, float]
) -> float:
    share, mean, sd = delay
    return share * voigt(offset - mean * skew, math.sqrt(sigma**2 + (sd * skew) ** 2), gamma)


def skewed_voigt(offset: float, sigma: float, gamma: float, skew: float) -> float:
    """Return the Voigt density convolved with an exponential decay of length `skew`.

    Its core shrinks, to keep the width near 1.
    """
    core = 1.0 - 0.878 * skew * skew / (0.241 + abs(skew))
    sigma *= core
    gamma *= core
    # Written out, since a loop here would keep the loop over the samples from being vectorised.
    return (
        _delayed(offset, sigma, gamma, skew, DECAY[0])
        + _delayed(offset, sigma, gamma, skew, DECAY[1])
        + _delayed(offset, sigma, gamma, skew, DECAY[2])
        + _delayed(offset, sigma, gamma, skew, DECAY[3])
    )
