"""Distributions, for priors and for marks alike. They have the names and the parameters of PyMC's."""

from mppkit.space.distributions.base import Distribution, Prepared
from mppkit.space.distributions.bounded import Beta, LogUniform, Uniform, VonMises, uniform_log_density
from mppkit.space.distributions.dirichlet import Dirichlet
from mppkit.space.distributions.parameters import parameter
from mppkit.space.distributions.positive import (
    Exponential,
    Gamma,
    HalfCauchy,
    HalfNormal,
    HalfStudentT,
    InverseGamma,
    LogNormal,
    Pareto,
    Weibull,
)
from mppkit.space.distributions.real import Cauchy, Laplace, Normal, StudentT, normal_log_density
from mppkit.space.distributions.scipy_stats import Law, from_scipy
from mppkit.space.distributions.truncated import Truncated, TruncatedNormal

__all__ = [
    "Beta",
    "Cauchy",
    "Dirichlet",
    "Distribution",
    "Exponential",
    "Gamma",
    "HalfCauchy",
    "HalfNormal",
    "HalfStudentT",
    "InverseGamma",
    "Laplace",
    "Law",
    "LogNormal",
    "LogUniform",
    "Normal",
    "Pareto",
    "Prepared",
    "StudentT",
    "Truncated",
    "TruncatedNormal",
    "Uniform",
    "VonMises",
    "Weibull",
    "from_scipy",
    "normal_log_density",
    "parameter",
    "uniform_log_density",
]
