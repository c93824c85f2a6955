"""A finished run: its trace and its result."""

import contextlib
import copy
import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.common.pages import embedded, new_axes
from mppkit.errors import InputError
from mppkit.image import Image
from mppkit.inference.observed import conditioned
from mppkit.outputs import Output, Result
from mppkit.outputs.units import calibrated
from mppkit.parts import Bounds, Remark, blaming
from mppkit.runs.drawing import in_frame, plotted, styled
from mppkit.runs.store import CHECKPOINT, MODEL, TRACE, Store
from mppkit.scene import Scene
from mppkit.scene.geography import calibration_without_image
from mppkit.scene.modelfile import ModelText, model_text
from mppkit.scene.sources import column_remarks
from mppkit.solvers import Record

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

log = logging.getLogger("mppkit")


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What `sample` returns and `load` reads back.

    Attributes:
        trace: a DataTree in ArviZ's schema.
        result: the objects with their outlines and all that the model's outputs derived.
        scene: the resolved model and its image. None for a loaded run, which runs no plugin.
        backdrop: what the overlay is drawn on: the `Image`, the `Preview` of a huge one, `Plotted` or
            `Fitted` data, or None.
    """

    trace: "xr.DataTree"
    result: Result
    scene: Scene | None = None
    _model: ModelText | None = None
    _overlay: bytes | None = None
    backdrop: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Like a loaded run, an unpickled one has no scene: that would need the user's code."""
        return Run, (self.trace, self.result, None, self._model, self._overlay, self.backdrop)

    @property
    def objects(self) -> "pd.DataFrame":
        """The lowest energy of all chains when annealing, else chain 0's last draw."""
        return self.result.objects

    @property
    def catalogue(self) -> "pd.DataFrame":
        """A row for each object that persists across the draws, with its probability and its errors."""
        if "catalogue" not in self.result.tables:
            raise InputError("only a run that has sampled a model given data has a catalogue; see `objects`")
        return self.result.tables["catalogue"]

    @property
    def complete(self) -> bool:
        """False if the run was interrupted."""
        return bool(self.trace.attrs["complete"])

    @property
    def remarks(self) -> list[Remark]:
        """What the model's parts chose, and what they make of the result."""
        return [Remark(**fields) for fields in json.loads(self.trace.attrs.get("remarks", "[]"))]

    def to_arviz(self) -> Any:
        """The trace as the installed ArviZ takes it: an `InferenceData` before 1.0, and a DataTree since.

        An image's pixels are listed along one axis, and missing values are left out.
        """
        import arviz

        from mppkit.runs.for_arviz import with_listed_data

        return vars(arviz).get("from_datatree", copy.copy)(with_listed_data(self.trace))

    def configurations(self, warmup: bool = False) -> Iterator[tuple[int, int, dict[str, np.ndarray]]]:
        """The chain, the draw and the objects' columns, for each stored draw."""
        name = "warmup_configurations" if warmup else "configurations"
        if name not in self.trace.children:
            return
        group = {str(key): variable.values for key, variable in self.trace[name].data_vars.items()}
        chains, draws, counts = (group.pop(f"stored_{key}").tolist() for key in ("chain", "draw", "count"))
        for chain, draw, count, end in zip(chains, draws, counts, np.cumsum(counts), strict=True):
            yield chain, draw, {key: values[end - count : end] for key, values in group.items()}

    def configuration(self, chain: int = 0, draw: int = -1, warmup: bool = False) -> "pd.DataFrame":
        """One stored draw's objects. A negative `draw` counts back through the stored ones."""
        import pandas as pd

        stored = {at: columns for own, at, columns in self.configurations(warmup) if own == chain}
        if -len(stored) <= draw < 0:
            draw = list(stored)[draw]
        if draw not in stored:
            nearest = f"the nearest is {min(stored, key=lambda at: abs(at - draw))}" if stored else "none is"
            raise InputError(
                f"draw {draw} of chain {chain} is not stored; {nearest} (see the solver's `thin`)"
            )
        table = pd.DataFrame(stored[draw])
        for name, variable in self.trace["warmup_" * warmup + "configurations"].data_vars.items():
            if "labels" in variable.attrs:
                # The -1 of a kind that lacks the mark takes the None.
                table[name] = np.take([*json.loads(variable.attrs["labels"]), None], table[name])
        if "position" in self.trace.attrs:
            names = json.loads(self.trace.attrs["position"])
            table = (
                table.rename(columns=dict(zip("xyz", names, strict=False)))
                if names
                else table.drop(columns="x")
            )
        return table

    def overlay(self) -> np.ndarray:
        """The result drawn over the image, as RGB pixels."""
        from mppkit.outputs.picture import from_png, overlay

        if self._overlay is not None:
            with contextlib.suppress(OSError, SyntaxError):  # a damaged picture is drawn again, with no image
                return from_png(self._overlay)
        return overlay(self._shown, *self._backdrop)

    @property
    def _shown(self) -> Result:
        """Of a movie, one frame."""
        if "shown_frame" not in self.trace.attrs:
            return self.result
        return in_frame(self.result, self.trace.attrs["shown_frame"])

    @property
    def _backdrop(self) -> tuple[Image | None, Bounds]:
        return self.backdrop, tuple(self.trace.attrs["bounds"])

    def plot(self, ax: Any = None) -> Any:
        """Show the overlay on matplotlib axes, and return them."""
        ax = new_axes(ax, None)
        ax.imshow(self.overlay())
        ax.set_axis_off()
        return ax

    def save(self, folder: str | Path, force: bool = False) -> None:
        """Write the results. Earlier ones are replaced only with `force`."""
        with Store(folder, force, filter(None, [self.backdrop and self.backdrop.path])) as store:
            store.require_vacant()
            store.publish(self.write)
            store.abandon()

    def write(self, folder: Path) -> None:
        """Write the files straight into a folder, with none of `save`'s care."""
        from mppkit.outputs.files import write_result, write_tables
        from mppkit.outputs.picture import png
        from mppkit.runs.netcdf import netcdf_bytes
        from mppkit.runs.stored_result import to_group

        if "n_frames" in self.trace.attrs:  # GeoJSON and a label image would lay all frames over one another
            write_tables(self.result, folder)
            (folder / "overlay.png").write_bytes(png(self.overlay()))
        else:
            write_result(self.result, folder, *self._backdrop)
        if self._overlay is not None:
            (folder / "overlay.png").write_bytes(self._overlay)
        if self._model is not None:
            self._model.write(folder / MODEL)
        stored = self.trace.copy()
        stored["result"] = to_group(self.result)
        # HDF5 does not survive a full disk, so it only ever writes to memory.
        (folder / TRACE).write_bytes(netcdf_bytes(stored))

    def __repr__(self) -> str:
        sizes, attrs = self.trace["posterior"].sizes, self.trace.attrs
        shape = f"{sizes['chain']} x {sizes['draw']} draws{'' if self.complete else ', interrupted'}"
        return f"<Run: {len(self.objects)} objects; {attrs['solver']}, {shape}; seed {attrs['seed']}>"

    def _repr_html_(self) -> str:
        import html

        from mppkit.outputs.picture import png

        source = embedded(png(self.overlay(), 6))
        return (
            f'<p>{html.escape(repr(self)[1:-1])}</p><img src="{source}" width="480" alt="overlay">'
            f"{self.objects.to_html(max_rows=6, float_format='{:.4g}'.format)}"
        )


def _result_chain(scene: Scene, records: Sequence[Record]) -> int:
    return int(np.argmin([record.energy for record in records])) if scene.model.solver.mode == "cools" else 0


def first_result(scene: Scene, records: Sequence[Record]) -> Result:
    """The objects, and the catalogue and the draws of a run that samples, as the outputs get them."""
    import pandas as pd

    from mppkit.runs.cataloguing import catalogued
    from mppkit.runs.stored_draws import stored_objects

    kind, objects = scene.model.object, records[_result_chain(scene, records)].objects
    result = Result(pd.DataFrame(objects), kind.geometry, kind.outline(objects))
    result = styled(catalogued(result, scene, records), scene)
    if scene.model.solver.mode == "samples" and not result.draws:
        return replace(result, draws=stored_objects(records))
    return result


def with_outputs(
    result: Result, scene: Scene, apply: Callable[[Output, Result], Result] | None = None
) -> Result:
    """Only they need the draws, which are then dropped."""
    for output in scene.model.outputs or ():
        with blaming(output):
            result = apply(output, result) if apply else output.apply(result, scene)
    return replace(result, draws=())


def remarks_on(scene: Scene, records: Sequence[Record], result: Result) -> list[Remark]:
    from mppkit.runs.pressing import pressed

    remarks = [remark for part in scene.model.parts() for remark in part.remarks(scene, result)]
    return [*remarks, *pressed(conditioned(scene), records)]


def run_facts(scene: Scene, model: ModelText, image: Any, remarks: Sequence[Remark]) -> dict[str, Any]:
    """Attributes for the trace of a finished run whose result is its first chain's."""
    known: dict[str, Any] = {"seed": scene.model.seed, "model": model.text, "complete": 1, "result_chain": 0}
    if image is not None:
        known["image_shape"] = np.array(image.shape)
    if remarks:
        known["remarks"] = json.dumps([remark._asdict() for remark in remarks])
    return known


def assemble(
    scene: Scene,
    records: Sequence[Record],
    complete: bool = True,
    image: Any = None,
    facts: Mapping[str, Any] = {},
    apply: Callable[[Output, Result], Result] | None = None,
) -> Run:
    """A run from its chains' records. A mosaic has its own `image`, `facts` and way to `apply` an output."""
    from mppkit.runs.cataloguing import outlined
    from mppkit.runs.components import components
    from mppkit.runs.trace import build_trace

    image = image or scene.image
    result = with_outputs(first_result(scene, records), scene, apply)
    calibration = image.calibration if image else calibration_without_image(scene.model)
    result = replace(
        outlined(result, scene), objects=scene.model.object.record_layout.labelled(result.objects)
    )
    result, model = calibrated(result, calibration), model_text(scene.model)
    known = run_facts(scene, model, image, [*column_remarks(scene), *remarks_on(scene, records, result)])
    known |= {"complete": int(complete), "result_chain": _result_chain(scene, records)}
    if image is not None:
        known |= facts or {"image_digest": image.digest}
    trace = build_trace(scene, records, known)
    if (curves := components(scene, trace, result)) is not None:
        trace["components"] = curves
    if count := trace.attrs["n_invalid"]:
        log.warning("%d proposals were refused because a term or kernel gave NaN or an infinite gain.", count)
    if not complete:
        log.warning("Interrupted: the run holds only the draws made so far.")
    return Run(trace, result, scene, model, backdrop=plotted(scene, trace) or image)


def load(folder: str | Path) -> Run:
    """A saved run, from its folder or its trace.nc. This never runs a plugin."""
    from mppkit.runs.stored_result import read_trace

    path = Path(folder) if Path(folder).is_file() else Path(folder, TRACE)
    if not path.is_file():
        unfinished = path.with_name(CHECKPOINT).exists()
        advice = "its run is unfinished, so `mppkit resume` it" if unfinished else "it has no trace.nc"
        raise InputError(f"{folder} holds no results: {advice}")
    picture = path.with_name("overlay.png")
    trace, result, model = read_trace(path)
    return Run(trace, result, None, model, picture.read_bytes() if picture.is_file() else None)
