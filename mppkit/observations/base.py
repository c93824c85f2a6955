"""What an observation is: some data, and their likelihood given the objects."""

import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from mppkit.errors import InputError
from mppkit.kernels import Kernel
from mppkit.kernels.general import general_kernels
from mppkit.objects import ObjectType
from mppkit.observations.data import Data
from mppkit.observations.view import SignalView
from mppkit.parts import SceneView
from mppkit.parts.data_arguments import Column
from mppkit.parts.functions import fields_of
from mppkit.space import Window
from mppkit.terms.base import Term


class Observation(Term, abstract=True):
    """Some data and their likelihood given the objects. It is the base class of `Signal` and `Likelihood`.

    An observation is a term whose statistic is minus the log likelihood of its own data. A model may have
    any number of them.

    Attributes:
        name: the name under which it is given its data and appears in the trace. By default its type's name.
        columns: the table's heading for each column whose heading differs from its name.
    """

    is_data = True
    from_columns: ClassVar[Mapping[str, Column]] = {}
    """The arguments of its functions that are read from the table, unless they are given a value."""

    columns: dict[str, str] | None = Field(None, max_length=100)

    @property
    def dimensions(self) -> int | None:
        """The number of coordinates that its data have, or None if only the data can tell.

        It is asked before the data are read, and decides whether a file is a curve, an image or a volume.
        """
        return None

    def wanted_columns(self) -> dict[str, Column]:
        """Return the arguments that are filled from the table's columns, and how to read each.

        It is called when the data are read, and again for each chain. By default it returns the entries of
        `from_columns` that were given no value. Override it to leave out columns that are not needed.
        """
        return {name: how for name, how in self.from_columns.items() if getattr(self, name, None) is None}

    def read(self, source: object, window: Window, dimensions: int | None) -> Data:
        """Read the data. It is called when a model is joined to its data, before `for_data`.

        To clean the data, override it, call `super().read(...)`, and return a copy that is made with
        `dataclasses.replace`. A value of NaN is missing.

        Args:
            source: a file, an array, a table, `Data` that were read before, or None.
            window: the model's window.
            dimensions: the model's number of coordinates, if it is known.
        """
        raise NotImplementedError

    def first_objects(self, scene: SceneView) -> Mapping[str, np.ndarray] | None:
        """Return objects for the chains to start from, or None to start with no guess.

        It is called before sampling, and gives way to the model's `start`. Return an array for each
        coordinate and each mark, by name.
        """
        return None

    def loose_values(self, scene: SceneView) -> dict[str, float]:
        """Return starting values of parameters, by name, at which few objects can explain the data.

        Under `correlated` noise two pilot runs compete: one looks for few objects, and one for many. The
        first starts from these values in place of the parameters' `initial`.
        """
        return {}

    def takes_table(self, source: object) -> bool:
        """Return whether it reads this source as a table, and not as an image."""
        raise NotImplementedError

    def shares_space(self, data: Data) -> bool:
        """Return whether its data have coordinates, so that objects can lie among them."""
        return data.image is not None

    def has_bumps(self, scene: SceneView) -> bool:
        """Return whether each object adds to the data where it lies, as the kernels of a signal assume."""
        return False

    def sees_position(self, scene: SceneView) -> bool:
        """Return whether the likelihood depends on where the objects lie."""
        return scene.model.object.position != {}

    def tile_margin(self, scene: SceneView) -> float:
        """Return infinity: in general a likelihood ties all the objects together, which rules out tiles."""
        return math.inf

    def kernels(self, scene: SceneView) -> list[Kernel]:
        """Return kernels that suit any likelihood, for a model that names none."""
        return general_kernels(scene)


def has_objects_among(term: Observation | SignalView, data: Data, kind: ObjectType) -> bool:
    """Return whether the positions of this type of object are places in an observation's data."""
    return kind.position is None and term.shares_space(data)


def name_of(term: Term) -> str:
    """Return the name under which a term is given its data and appears in the trace."""
    return term.name or term.type_name


def prefix_of(term: Term, scene: SceneView) -> str:
    """Return the prefix of an observation's variables in the trace: its name, if there are several."""
    return f"{name_of(term)}_" if len(scene.datasets) > 1 else ""


def fields_and_columns(*functions: tuple[Callable, int]) -> tuple[dict[str, Any], dict[str, Column]]:
    """Return pydantic fields for the further arguments of some functions, and those that may be columns.

    Each function comes with the number of its leading arguments, which are skipped.
    """
    fields = fields_of(*functions)
    columns = {}
    for name, (annotation, default) in fields.items():
        if isinstance(default, Column):
            columns[name] = default
        elif default is ...:
            columns[name] = Column(labels=True if annotation is int else None)
        else:
            continue
        fields[name] = annotation | None, None
    return fields, columns


def columns_for(term: Observation, data: Data) -> dict[str, np.ndarray]:
    """Return an array for each of a term's arguments that is read from its data."""
    found = {}
    for name, how in term.wanted_columns().items():
        if name not in data.columns and how.default is not None:
            found[name] = np.full(data.values.size, how.default)
            continue
        try:
            found[name] = data.column(name)
        except InputError:
            raise InputError(
                f"its argument '{name}' was given no value, and is no column of the data"
            ) from None
    return found
