"""Data whose mean is a background plus what each object adds: the signal, its noise and its moves."""

from mppkit.observations.data import Data
from mppkit.observations.noise import CameraNoise, Events, Noise, NormalNoise, PoissonNoise, StudentNoise
from mppkit.observations.polynomial import Polynomial
from mppkit.observations.signals import Signal
from mppkit.observations.smooth import Smooth

__all__ = [
    "CameraNoise",
    "Data",
    "Events",
    "Noise",
    "NormalNoise",
    "PoissonNoise",
    "Polynomial",
    "Signal",
    "Smooth",
    "StudentNoise",
]
