"""A run's answer in words, with which the command line and the report begin."""

import math

import numpy as np

import mppkit as mpp
from mppkit.diagnostics import reading


def count_in_words(run: mpp.Run) -> str:
    """The one count that answers "how many?" for this kind of run.

    A sampled run's `objects` are only its last draw. So its count is that of the catalogue's likely rows or,
    if it has no catalogue, the mean over the draws.
    """
    if reading.cools(run):
        return counted(len(run.objects), "object")
    if run.result.likely_rows is not None:
        return f"{counted(run.result.count, 'object')} of probability above 0.5"
    counts = reading.scalars(run)["n_objects"]
    if counts.size and np.ptp(counts) > 0:
        return f"{mean_and_sd(counts)} objects per draw"
    return counted(len(run.objects), "object")


def counted(count: int, noun: str) -> str:
    """A number with its noun.

    >>> counted(1, "chain"), counted(4, "chain")
    ('1 chain', '4 chains')
    """
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def mean_and_sd(draws: np.ndarray) -> str:
    """The mean and the standard deviation, both rounded at the second digit of the latter.

    >>> mean_and_sd(np.array([12.3456, 12.9876]))
    '12.67 +/- 0.32'
    """
    mean = draws.mean()
    sd = draws.std()
    if not math.isfinite(sd):
        return "not finite at some draws"
    digits = 6
    if mean and sd:
        digits = max(2 + math.floor(math.log10(abs(mean))) - math.floor(math.log10(sd)), 1)
    return f"{_rounded(mean, digits):.12g} +/- {_rounded(sd, 2):g}"


def _rounded(value: float, digits: int) -> float:
    """Round to this many significant digits."""
    return float(f"{value:.{digits}g}")
