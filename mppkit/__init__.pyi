"""Marked point processes: composable energies, exact reversible-jump samplers and ArviZ traces."""

from . import image, parts, scene, scoring, tuning
from .common.ragged import ragged_range
from .compiler.primitives import per_axis, place, position
from .engine.chain import Chain
from .engine.move import Move
from .engine.window import inside
from .errors import InputError
from .fitting import Fit, fit
from .image import Image, open_raster, read_image
from .kernels import BirthDeath, Kernel, Perturb, Translate
from .kernels.base import kernel
from .kernels.bijection import Bijection, normal_log_density, uniform_log_density
from .kernels.birth_map import BirthMap, draw_position, position_density
from .kernels.from_maps import bijection, involution
from .objects import ObjectType, Point, Segment, Size, Sphere, object_type
from .outputs import Feature, Output, Result
from .outputs.rasterise import label_image
from .parts import Remark, SceneView
from .parts.fields import Array, FilePath, Finite, NonNegative, Positive, Range, Table
from .runs.run import Run, load
from .runs.store import add_to_run
from .sampling import resume, sample
from .scale.batch import sample_batch
from .scene import Model, Scene, load_model, save_model
from .scoring import score
from .solvers import Anneal, Mcmc, Record, Schedule, Solver, Tempering, Worker
from .space import Categorical, Periodic, Uniform, Window
from .space.geometry import ball_volume, distance, lens_area, lens_volume, pixel, squared_distance
from .space.maps import MapGrid, is_placed, map_cell
from .space.marks import Label
from .terms import (
    CollectiveTerm,
    Count,
    Intensity,
    LocalTerm,
    NeighbourhoodTerm,
    PairTerm,
    Term,
    UnaryTerm,
    count,
    intensity,
    local_term,
    neighbourhood_term,
    pair_term,
    unary_term,
)
from .tuning import tune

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
    "Label",
    "LocalTerm",
    "MapGrid",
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
    "Remark",
    "Result",
    "Run",
    "Scene",
    "SceneView",
    "Schedule",
    "Segment",
    "Size",
    "Solver",
    "Sphere",
    "Table",
    "Tempering",
    "Term",
    "Translate",
    "UnaryTerm",
    "Uniform",
    "Window",
    "Worker",
    "add_to_run",
    "ball_volume",
    "bijection",
    "count",
    "distance",
    "draw_position",
    "fit",
    "inside",
    "intensity",
    "involution",
    "kernel",
    "label_image",
    "is_placed",
    "lens_area",
    "lens_volume",
    "load",
    "load_model",
    "local_term",
    "map_cell",
    "neighbourhood_term",
    "normal_log_density",
    "object_type",
    "open_raster",
    "pair_term",
    "per_axis",
    "pixel",
    "place",
    "position",
    "position_density",
    "ragged_range",
    "read_image",
    "resume",
    "sample",
    "sample_batch",
    "save_model",
    "score",
    "squared_distance",
    "tune",
    "image",
    "parts",
    "scene",
    "scoring",
    "tuning",
    "unary_term",
    "uniform_log_density",
]
