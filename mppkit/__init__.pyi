"""Marked point processes: composable energies, exact reversible-jump samplers and ArviZ traces."""

from . import image, parts, scene, scoring, tuning
from .common.ragged import ragged_range
from .compiler.primitives import per_axis, place, position
from .engine.chain import Chain
from .engine.move import Move
from .engine.window import inside
from .errors import InputError
from .fitting import Fit, fit
from .fitting.goodness.functions import (
    envelope_test,
    l_function,
    mark_correlation,
    nearest_neighbour,
    pair_correlation,
)
from .image import Image, open_raster, read_image
from .inference.carrying import Carrier
from .kernels import Adjust, BirthDeath, ChangeKind, Kernel, Perturb, Translate
from .kernels.base import kernel
from .kernels.bijection import Bijection
from .kernels.birth_death import birth_or_death
from .kernels.birth_map import BirthMap, draw_position, position_density
from .kernels.from_maps import bijection, involution
from .marginal_likelihood import Evidence, evidence
from .objects import Kinds, ObjectType, Point, Segment, Size, Sphere, object_type
from .observations import (
    Background,
    CameraNoise,
    CorrelatedNoise,
    Data,
    Events,
    Likelihood,
    Noise,
    NormalNoise,
    Observation,
    PoissonNoise,
    Signal,
    Smooth,
    StudentNoise,
)
from .observations.backgrounds import background
from .observations.drift import DriftingNoise
from .observations.likelihoods import likelihood
from .observations.noise import noise
from .observations.polynomial import Polynomial
from .observations.profiles import winged
from .observations.signals import NoiseLaw, signal
from .outputs import CellCounts, Feature, Output, Result
from .outputs.rasterise import label_image
from .parts import Remark, SceneView
from .parts.by_kind import by_kind
from .parts.data_arguments import column, from_data
from .parts.fields import Array, FilePath, Finite, NonNegative, Positive, Range, Table
from .parts.record import ObjectRecord
from .runs.run import Run, load
from .runs.store import add_to_run
from .sampling import resume, sample
from .scale.batch import sample_batch
from .scene import Model, Scene, load_model, save_model
from .scoring import score
from .solvers import Anneal, Mcmc, Record, Schedule, Solver, Tempering, Worker
from .solvers.derived import Derived, derived
from .space import Categorical, Periodic, Uniform, Window
from .space.distributions import (
    Beta,
    Cauchy,
    Dirichlet,
    Distribution,
    Exponential,
    Gamma,
    HalfCauchy,
    HalfNormal,
    HalfStudentT,
    InverseGamma,
    Laplace,
    Law,
    LogNormal,
    LogUniform,
    Normal,
    Pareto,
    Prepared,
    StudentT,
    Truncated,
    TruncatedNormal,
    VonMises,
    Weibull,
    normal_log_density,
    parameter,
    uniform_log_density,
)
from .space.distributions.rescaling import rescale
from .space.geometry import ball_volume, distance, lens_area, lens_volume, pixel, squared_distance
from .space.maps import MapGrid, is_placed, map_cell
from .space.marks import Label
from .terms import (
    CollectiveTerm,
    Count,
    CountBounds,
    CountPrior,
    Intensity,
    LocalTerm,
    NeighbourhoodTerm,
    PairTerm,
    Term,
    UnaryTerm,
    count,
    count_bounds,
    count_prior,
    intensity,
    local_term,
    neighbourhood_term,
    pair_term,
    unary_term,
)
from .tuning import tune

__all__ = [
    "Adjust",
    "Anneal",
    "Array",
    "Background",
    "Beta",
    "Bijection",
    "BirthDeath",
    "BirthMap",
    "CameraNoise",
    "Carrier",
    "CorrelatedNoise",
    "Categorical",
    "ChangeKind",
    "Cauchy",
    "CellCounts",
    "Chain",
    "CollectiveTerm",
    "Count",
    "CountBounds",
    "CountPrior",
    "Data",
    "Derived",
    "Dirichlet",
    "Distribution",
    "Events",
    "Evidence",
    "Exponential",
    "Feature",
    "FilePath",
    "Finite",
    "Fit",
    "Gamma",
    "HalfCauchy",
    "HalfNormal",
    "HalfStudentT",
    "Image",
    "InputError",
    "Intensity",
    "InverseGamma",
    "Kernel",
    "Kinds",
    "Label",
    "Laplace",
    "Law",
    "Likelihood",
    "LocalTerm",
    "LogNormal",
    "LogUniform",
    "MapGrid",
    "Mcmc",
    "Model",
    "Move",
    "NeighbourhoodTerm",
    "Noise",
    "NoiseLaw",
    "NonNegative",
    "Normal",
    "NormalNoise",
    "ObjectRecord",
    "ObjectType",
    "Observation",
    "Output",
    "PairTerm",
    "Pareto",
    "Periodic",
    "Perturb",
    "Point",
    "PoissonNoise",
    "DriftingNoise",
    "Polynomial",
    "Positive",
    "Prepared",
    "Range",
    "Record",
    "Remark",
    "Result",
    "Run",
    "Scene",
    "SceneView",
    "Schedule",
    "Segment",
    "Signal",
    "Size",
    "Smooth",
    "Solver",
    "Sphere",
    "StudentNoise",
    "StudentT",
    "Table",
    "Tempering",
    "Term",
    "Translate",
    "Truncated",
    "TruncatedNormal",
    "UnaryTerm",
    "Uniform",
    "VonMises",
    "Weibull",
    "Window",
    "Worker",
    "add_to_run",
    "background",
    "ball_volume",
    "bijection",
    "birth_or_death",
    "by_kind",
    "column",
    "count",
    "count_bounds",
    "count_prior",
    "derived",
    "distance",
    "draw_position",
    "envelope_test",
    "evidence",
    "fit",
    "from_data",
    "image",
    "inside",
    "intensity",
    "involution",
    "is_placed",
    "kernel",
    "l_function",
    "label_image",
    "lens_area",
    "lens_volume",
    "likelihood",
    "load",
    "load_model",
    "local_term",
    "map_cell",
    "mark_correlation",
    "nearest_neighbour",
    "neighbourhood_term",
    "noise",
    "normal_log_density",
    "object_type",
    "open_raster",
    "pair_correlation",
    "pair_term",
    "parameter",
    "parts",
    "per_axis",
    "pixel",
    "place",
    "position",
    "position_density",
    "ragged_range",
    "read_image",
    "rescale",
    "resume",
    "sample",
    "sample_batch",
    "save_model",
    "scene",
    "score",
    "scoring",
    "signal",
    "squared_distance",
    "tune",
    "tuning",
    "unary_term",
    "uniform_log_density",
    "winged",
]
