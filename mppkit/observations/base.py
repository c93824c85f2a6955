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
from mppkit.parts import SceneView
from mppkit.parts.data_arguments import Column
from mppkit.parts.functions import fields_of
from mppkit.space import Window
from mppkit.terms.base import Term


class Observation(Term, abstract=True):
    """A term whose statistic is minus the log likelihood of its own data. A model may have many.

    Its `chain_binding` gives an entry and an `ObservationState`, which is all that the chain knows of it.

    Attributes:
        name: by which it is given its data, and known in the trace. By default its type's.
        columns: the table's heading for a column that it reads, where that is another than the column's name.
    """

    is_data = True
    from_columns: ClassVar[Mapping[str, Column]] = {}
    """The arguments of its functions that are read from the table, unless they are given a value."""

    columns: dict[str, str] | None = Field(None, max_length=100)

    @property
    def dimensions(self) -> int | None:
        """The number of coordinates that its data have, if it can tell without them."""
        return None

    def column_names(self) -> list[str]:
        """All that it might read from a table."""
        return [*self.wanted_columns()]

    def wanted_columns(self) -> dict[str, Column]:
        return {name: how for name, how in self.from_columns.items() if getattr(self, name, None) is None}

    def expects_table(self, dimensions: int | None) -> bool:
        """Whether the tables in a folder may be meant for it. `dimensions` is the model's."""
        return bool(self.wanted_columns())

    def takes_table(self, source: Any) -> bool:
        """Whether a source is a table to it, and not an image."""
        raise NotImplementedError

    def read(self, source: Any, window: Window, dimensions: int | None) -> Data:
        """From a file, an array, a table or None. `dimensions` is the model's, if that knows them."""
        raise NotImplementedError

    def at_other_points(self, own: Data, other: Data) -> Data:
        """Points at which it is to predict, with whatever they need of its `own` data."""
        return other

    def shares_space(self, data: Data) -> bool:
        """Whether its data have coordinates, so that objects can lie among them."""
        return data.image is not None

    def has_objects_among(self, data: Data, kind: ObjectType) -> bool:
        """Whether the objects' positions are places in these data."""
        return kind.position is None and self.shares_space(data)

    def has_bumps(self, scene: SceneView) -> bool:
        """Whether each object adds something to the data where it lies, as the moves of a signal assume."""
        return False

    def sees_position(self, scene: SceneView) -> bool:
        """False if it would be the same wherever the objects lay."""
        return scene.model.object.position != {}

    def first_objects(self, scene: SceneView) -> Mapping[str, Any] | None:
        """A table of objects for a chain to start from, if the model has no `start`."""
        return None

    def loose_values(self, scene: SceneView) -> dict[str, float]:
        """First values of parameters, in place of `initial`, for the pilot run that looks for few objects."""
        return {}

    def settled_first(self) -> dict[str, Any]:
        """The priors of the parameters that are fitted first, lest objects stand in for them."""
        return {}

    def tile_margin(self, scene: SceneView) -> float:
        return math.inf

    def kernels(self, scene: SceneView) -> list[Kernel]:
        return general_kernels(scene)


def name_of(term: Term) -> str:
    return term.name or term.type_name


def prefix_of(term: Term, scene: SceneView) -> str:
    """What an observation's variables and axes begin with in the trace: its name, if there are several."""
    return f"{name_of(term)}_" if len(scene.datasets) > 1 else ""


def fields_and_columns(*functions: tuple[Callable, int]) -> tuple[dict[str, Any], dict[str, Column]]:
    """For a decorator: the fields for some functions' further arguments, and those that may be columns."""
    fields, columns = fields_of(*functions), {}
    for name, (kind, default) in fields.items():
        if default is ... or isinstance(default, Column):
            columns[name] = Column(labels=kind is int or None) if default is ... else default
            fields[name] = kind | None, None
    return fields, columns


def columns_for(term: Observation, data: Data) -> dict[str, Any]:
    """The values of a term's arguments that come from its data: an array for each."""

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
