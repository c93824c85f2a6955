"""Marked point processes: composable energies, exact reversible-jump samplers and ArviZ traces."""

from mppkit.basic_terms import Count, Intensity, count, intensity
from mppkit.batch import sample_batch
from mppkit.decorators import (
    bijection,
    involution,
    kernel,
    local_term,
    neighbourhood_term,
    object_type,
    pair_term,
    unary_term,
)
from mppkit.engine.chain import Chain
from mppkit.engine.move import Move
from mppkit.errors import InputError
from mppkit.fitting import Fit, fit
from mppkit.folder import add_to_run
from mppkit.geometry import distance, lens_area, pixel
from mppkit.image import Image, read_image
from mppkit.kernels import BirthDeath, Kernel, Perturb, Translate
from mppkit.kernels.bijection import Bijection, normal_log_density, uniform_log_density
from mppkit.kernels.birth_map import BirthMap, draw_position, position_density
from mppkit.marks import Categorical, Periodic, Uniform
from mppkit.model import Model
from mppkit.modelfile import load_model, save_model
from mppkit.objects import ObjectType, Point, Segment, Size
from mppkit.outputs import Output
from mppkit.raster import open_raster
from mppkit.result import Feature, Result
from mppkit.run import Run, load
from mppkit.sampling import resume, sample
from mppkit.scene import Scene
from mppkit.scoring import score
from mppkit.solvers import Anneal, Mcmc, Record, Schedule, Solver, Tempering, Worker
from mppkit.spec import Array, FilePath, Finite, NonNegative, Positive, Range, Table
from mppkit.terms import CollectiveTerm, LocalTerm, NeighbourhoodTerm, PairTerm, Term, UnaryTerm
from mppkit.tuning import tune
from mppkit.window import Window

__all__ = [
    "Anneal",
    "Array",
    "Bijection",
    "BirthDeath",
    "BirthMap",
    "Categorical",
    "Chain",
    "CollectiveTerm",
    "Count",
    "Feature",
    "FilePath",
    "Finite",
    "Fit",
    "Image",
    "InputError",
    "Intensity",
    "Kernel",
    "LocalTerm",
    "Mcmc",
    "Model",
    "Move",
    "NeighbourhoodTerm",
    "NonNegative",
    "ObjectType",
    "Output",
    "PairTerm",
    "Periodic",
    "Perturb",
    "Point",
    "Positive",
    "Range",
    "Record",
    "Result",
    "Run",
    "Scene",
    "Schedule",
    "Segment",
    "Size",
    "Solver",
    "Table",
    "Tempering",
    "Term",
    "Translate",
    "UnaryTerm",
    "Uniform",
    "Window",
    "Worker",
    "add_to_run",
    "bijection",
    "count",
    "distance",
    "draw_position",
    "fit",
    "intensity",
    "involution",
    "kernel",
    "lens_area",
    "load",
    "load_model",
    "local_term",
    "neighbourhood_term",
    "normal_log_density",
    "object_type",
    "open_raster",
    "pair_term",
    "pixel",
    "position_density",
    "read_image",
    "resume",
    "sample",
    "sample_batch",
    "save_model",
    "score",
    "tune",
    "unary_term",
    "uniform_log_density",
]
