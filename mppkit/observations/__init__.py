"""Data and their likelihood: signals, with their noises, backgrounds and moves, and any other function."""

from mppkit.observations.backgrounds import Background
from mppkit.observations.base import Observation, name_of
from mppkit.observations.correlated import CorrelatedNoise
from mppkit.observations.data import Data, Datasets
from mppkit.observations.drift import DriftingNoise
from mppkit.observations.likelihoods import Likelihood
from mppkit.observations.noise import CameraNoise, Events, Noise, NormalNoise, PoissonNoise, StudentNoise
from mppkit.observations.polynomial import Polynomial
from mppkit.observations.signals import Signal
from mppkit.observations.smooth import Smooth

__all__ = [
    "Background",
    "CameraNoise",
    "CorrelatedNoise",
    "Data",
    "Datasets",
    "DriftingNoise",
    "Events",
    "Likelihood",
    "Noise",
    "NormalNoise",
    "Observation",
    "PoissonNoise",
    "Polynomial",
    "Signal",
    "Smooth",
    "StudentNoise",
    "name_of",
]
