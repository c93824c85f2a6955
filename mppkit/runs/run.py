"""A finished run: how it is put together, read, drawn, saved and loaded."""

import contextlib
import copy
import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from mppkit.common.pages import embedded, new_axes
from mppkit.errors import InputError
from mppkit.image import Image
from mppkit.outputs import Result
from mppkit.outputs.units import calibrated
from mppkit.parts import Bounds, Remark
from mppkit.runs.drawing import in_frame, plotted
from mppkit.runs.finishing import ApplyOutput, first_result, remarks_on, result_chain, run_facts, with_outputs
from mppkit.runs.store import CHECKPOINT, MODEL, TRACE, Store
from mppkit.scene import Scene
from mppkit.scene.geography import calibration_without_image
from mppkit.scene.modelfile import ModelText, model_text
from mppkit.scene.sources import column_remarks
from mppkit.solvers import Record

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.axes import Axes

    from mppkit.outputs.fits import Fitted
    from mppkit.outputs.paper import Plotted
    from mppkit.outputs.picture import Preview

Backdrop: TypeAlias = "Image | Preview | Plotted | Fitted"
"""What a run's objects are drawn on: an image, a reduced copy of a huge one, events, or fitted curves."""

log = logging.getLogger("mppkit")


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """The outcome of `sample`, `resume` or `load`: the objects that were found, and the chains' draws.

    Where the answer is depends on the solver:

    - If it anneals, as for `nuclei` or `cracks`, `objects` is the best configuration that was found.
    - If it samples given data, as for `spots` or `peaks`, `catalogue` lists the objects with their
      probabilities and errors, and `trace["posterior"]` has the draws of the count and the parameters.
    - If it samples without data, as for `strauss`, `objects` is one simulated pattern, and
      `configurations()` gives the others.

    `mppkit.diagnostics.diagnose(run)` says whether the result can be trusted. A run cannot be changed. It
    can be pickled, though without its `scene`, and a notebook shows it as a picture and a table.

    Attributes:
        trace: The draws, as an xarray `DataTree` in ArviZ's schema. The group `posterior` holds
            `n_objects`, `energy`, each term's statistics and each parameter, by `chain` and `draw`.
            `sample_stats` holds the temperature and other facts of the sampler, and groups whose names
            begin with `warmup_` hold the tuning or the cooling. `trace.attrs` has the `seed` and the
            `model` as YAML text, from which the run can be repeated.
        result: The objects with their outlines, and all that the model's outputs derived from them.
            `result.tables` has each further table by name, and `result.labels` any label image.
        scene: The model, with its defaults and estimates filled in, joined to its data. It is None for
            a run that was loaded or unpickled, because making it again would run the model's plugins.
        backdrop: What `overlay` draws the objects on: the image, a reduced copy of a huge image, or the
            data of a table. It is None if there are no data, and for a loaded run.

    Example:
        ```python
        import mppkit as mpp

        run = mpp.sample("spots", "examples/spots.png", seed=1)
        likely = run.catalogue[run.catalogue["probability"] > 0.5]
        mean_count = run.trace["posterior"]["n_objects"].mean().item()
        run.plot()
        run.save("out")
        ```
    """

    trace: "xr.DataTree"
    result: Result
    scene: Scene | None = None
    _model: ModelText | None = None
    _overlay: bytes | None = None
    backdrop: "Backdrop | None" = None

    def __reduce__(self) -> tuple[Callable[..., "Run"], tuple[object, ...]]:
        """Pickle the run without its scene, which would need the user's code to be unpickled."""
        return Run, (self.trace, self.result, None, self._model, self._overlay, self.backdrop)

    @property
    def objects(self) -> "pd.DataFrame":
        """One configuration of objects, as a table with a row for each. It is saved as objects.csv.

        If the solver anneals, this is the configuration with the lowest energy of all chains. If it
        samples, this is the last draw of chain 0. That is one random configuration and not an estimate,
        so use `catalogue` to report what the data show.

        The columns are the coordinates, the marks, `score`, and whatever the model's outputs add. On an
        image, `x` is the column and `y` the row, in pixels, with the first pixel's centre at 0.

        Example:
            ```python
            run = mpp.sample("curves", "examples/curves.png")
            total_length = run.objects["length"].sum()
            ```
        """
        return self.result.objects

    @property
    def catalogue(self) -> "pd.DataFrame":
        """The objects that persist across the draws, likeliest first. It is saved as catalogue.csv.

        The objects of the stored draws are matched with each other, and each match becomes a row.
        `probability` is the share of draws that have the object. Each coordinate and mark has its mean
        over those draws, and its standard deviation in a column that ends in `_sd`. `ess` and `r_hat`
        say how well the row mixed.

        Keep the rows with a probability above 0.5 for a list of objects. For the number of objects and
        its uncertainty, use `trace["posterior"]["n_objects"]`.

        Raises:
            InputError: If the run has no catalogue, as when it was annealed or had no data.

        Example:
            ```python
            likely = run.catalogue.query("probability > 0.5")
            print(likely[["x", "x_sd", "y", "y_sd"]])
            ```
        """
        if "catalogue" not in self.result.tables:
            raise InputError("only a run that has sampled a model given data has a catalogue; see `objects`")
        return self.result.tables["catalogue"]

    @property
    def complete(self) -> bool:
        """Whether the solver reached its end. This says nothing about convergence.

        After Ctrl-C, `sample` returns the draws that were made so far, and this is False. If the run had
        an `output` folder, `resume` finishes it.
        """
        return bool(self.trace.attrs["complete"])

    @property
    def remarks(self) -> list[Remark]:
        """What the model's parts chose automatically, and whether they think that they suit the data.

        Each `Remark` has a `name` and what was `measured`. If something is wrong, it also has a `problem`
        and `advice`. `mppkit.diagnostics.diagnose` includes them in its verdict.

        Example:
            ```python
            for remark in run.remarks:
                print(remark.name, remark.measured, remark.problem)
            ```
        """
        return [Remark(**fields) for fields in json.loads(self.trace.attrs.get("remarks", "[]"))]

    def to_arviz(self) -> Any:
        """Give the trace in the form that the installed ArviZ takes. ArviZ must be installed.

        ArviZ's predictive checks need the data along one axis, with no value missing. So an image's
        pixels are listed along the axis `site`, and missing values are left out. `trace` is not changed.

        Returns:
            An `InferenceData` for ArviZ before 1.0, and a `DataTree` for later versions.

        Example:
            ```python
            import arviz as az

            az.plot_trace(run.to_arviz(), var_names=["n_objects"])
            ```
        """
        import arviz

        from mppkit.runs.for_arviz import with_listed_data

        convert = vars(arviz).get("from_datatree", copy.copy)
        return convert(with_listed_data(self.trace))

    def configurations(self, warmup: bool = False) -> Iterator[tuple[int, int, dict[str, np.ndarray]]]:
        """Go through the objects of every stored draw, chain by chain.

        Use this for the posterior distribution of anything that can be computed from the objects. Only
        some draws keep their objects; the solver's `thin` says which. For speed, the objects come as
        plain arrays, in which coordinates are always `x`, `y` and `z`, and categories are numbers.
        `configuration` gives one draw as a table, with names and labels.

        Args:
            warmup: Go through the draws of the tuning or the cooling instead.

        Yields:
            The chain's number, the draw's number, and an array for each coordinate and mark, by name.

        Example:
            ```python
            counts_on_the_left = [(objects["x"] < 32).sum() for _, _, objects in run.configurations()]
            ```
        """
        group_name = _group_of_configurations(warmup)
        if group_name not in self.trace.children:
            return
        columns = {str(name): variable.values for name, variable in self.trace[group_name].data_vars.items()}
        chains = columns.pop("stored_chain").tolist()
        draws = columns.pop("stored_draw").tolist()
        counts = columns.pop("stored_count").tolist()
        for chain, draw, count, end in zip(chains, draws, counts, np.cumsum(counts), strict=True):
            yield chain, draw, {name: values[end - count : end] for name, values in columns.items()}

    def configuration(self, chain: int = 0, draw: int = -1, warmup: bool = False) -> "pd.DataFrame":
        """Give the objects of one stored draw as a table.

        Args:
            chain: The chain's number, from 0.
            draw: The draw's number, as in `trace["posterior"]`. A negative number counts back through
                the stored draws, so -1 is the last of them.
            warmup: Take the draw from the tuning or the cooling instead.

        Returns:
            A row for each object, with its coordinates and marks.

        Raises:
            InputError: If that draw's objects were not stored. The message names the nearest stored draw.

        Example:
            ```python
            last_of_second_chain = run.configuration(chain=1)
            ```
        """
        import pandas as pd

        stored = {number: columns for owner, number, columns in self.configurations(warmup) if owner == chain}
        if -len(stored) <= draw < 0:
            draw = list(stored)[draw]
        if draw not in stored:
            nearest = min(stored, key=lambda number: abs(number - draw), default=None)
            hint = "none is" if nearest is None else f"the nearest is {nearest}"
            raise InputError(f"draw {draw} of chain {chain} is not stored; {hint} (see the solver's `thin`)")
        table = pd.DataFrame(stored[draw])
        for name, variable in self.trace[_group_of_configurations(warmup)].data_vars.items():
            if "labels" in variable.attrs:
                # An object whose kind lacks this mark has -1, which picks the None.
                labels = np.array([*json.loads(variable.attrs["labels"]), None])
                table[name] = labels[table[name].to_numpy()]
        return self._with_position_names(table)

    def _with_position_names(self, table: "pd.DataFrame") -> "pd.DataFrame":
        """Give x, y and z the names from the object type's `position`, or drop x if it has no position."""
        if "position" not in self.trace.attrs:
            return table
        names = json.loads(self.trace.attrs["position"])
        if not names:
            return table.drop(columns="x")
        return table.rename(columns=dict(zip("xyz", names, strict=False)))

    def overlay(self) -> np.ndarray:
        """Draw the result over the data. This is the picture that is saved as overlay.png.

        Objects are drawn on their image, on a plot of their table, or else in their window. Of a movie,
        one frame is shown. A loaded run gives the picture that was saved with it; if that is missing or
        damaged, the objects are drawn without the image.

        Returns:
            RGB pixels, as a uint8 array of shape (rows, columns, 3). The picture may be enlarged or
                reduced, so its shape need not be the image's.

        Example:
            ```python
            import PIL.Image

            PIL.Image.fromarray(run.overlay()).save("found.jpg")
            ```
        """
        from mppkit.outputs.picture import from_png, overlay

        if self._overlay is not None:
            with contextlib.suppress(OSError, SyntaxError):  # Pillow's errors for a damaged picture
                return from_png(self._overlay)
        return overlay(self._result_to_draw(), self.backdrop, self._bounds())

    def _result_to_draw(self) -> Result:
        """Give the whole result or, for a movie, that of one frame."""
        if "shown_frame" not in self.trace.attrs:
            return self.result
        return in_frame(self.result, self.trace.attrs["shown_frame"])

    def _bounds(self) -> Bounds:
        return tuple(self.trace.attrs["bounds"])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Show `overlay` with matplotlib.

        The axes hold a finished picture, so their coordinates need not be those of the objects. To draw
        your own marks, show the image yourself and plot the columns of `objects` over it.

        Args:
            ax: The axes to draw on. By default a new figure is made.

        Returns:
            The axes.

        Example:
            ```python
            import matplotlib.pyplot as plt

            run.plot().set_title("Spots")
            plt.show()
            ```
        """
        axes = new_axes(ax, None)
        axes.imshow(self.overlay())
        axes.set_axis_off()
        return axes

    def save(self, folder: str | Path, force: bool = False) -> None:
        """Write the results to a folder, from which `load` reads them back.

        The files are trace.nc, model.yaml, objects.csv, overlay.png and a CSV file for each further
        table, such as catalogue.csv. Where they apply, there are also objects.geojson and labels.tif.
        Nothing in the folder changes until all of them are on disk, and the run's own image is never
        overwritten.

        The chains' states are not saved, so `resume` cannot extend these results. For that, give
        `sample` an `output` folder.

        Args:
            folder: The folder, which is made if it does not exist.
            force: Replace the results of an earlier run in the folder, finished or not.

        Raises:
            InputError: If the folder holds another run and `force` is False, if another run is writing to
                it, or if it cannot be written.

        Example:
            ```python
            run.save("out")
            assert len(mpp.load("out").objects) == len(run.objects)
            ```
        """
        image_path = None if self.backdrop is None else self.backdrop.path
        with Store(folder, force, inputs=[image_path] if image_path else []) as store:
            store.require_vacant()
            store.publish(self.write)
            store.abandon()

    def write(self, folder: Path) -> None:
        """Write the same files as `save`, but with no lock and no checks. Prefer `save`.

        Files of the same names are overwritten, and a failure may leave some of them half written.

        Args:
            folder: An existing folder, as a `Path`.
        """
        from mppkit.outputs.files import write_result, write_tables
        from mppkit.outputs.picture import png
        from mppkit.runs.netcdf import netcdf_bytes
        from mppkit.runs.stored_result import to_group

        is_movie = "n_frames" in self.trace.attrs
        if is_movie:  # GeoJSON and a label image would lay all frames over one another
            write_tables(self.result, folder)
            (folder / "overlay.png").write_bytes(png(self.overlay()))
        else:
            write_result(self.result, folder, self.backdrop, self._bounds())
        if self._overlay is not None:
            (folder / "overlay.png").write_bytes(self._overlay)
        if self._model is not None:
            self._model.write(folder / MODEL)
        stored = self.trace.copy()
        stored["result"] = to_group(self.result)
        # HDF5 does not survive a full disk, so it only ever writes to memory.
        (folder / TRACE).write_bytes(netcdf_bytes(stored))

    def __repr__(self) -> str:
        sizes = self.trace["posterior"].sizes
        draws = f"{sizes['chain']} x {sizes['draw']} draws"
        if not self.complete:
            draws += ", interrupted"
        attrs = self.trace.attrs
        return f"<Run: {self.result.count} objects; {attrs['solver']}, {draws}; seed {attrs['seed']}>"

    def _repr_html_(self) -> str:
        import html

        from mppkit.outputs.picture import png

        caption = html.escape(repr(self)[1:-1])
        picture = embedded(png(self.overlay(), 6))
        table = self.objects.to_html(max_rows=6, float_format="{:.4g}".format)
        return f'<p>{caption}</p><img src="{picture}" width="480" alt="overlay">{table}'


def _group_of_configurations(warmup: bool) -> str:
    return "warmup_configurations" if warmup else "configurations"


def assemble(
    scene: Scene,
    records: Sequence[Record],
    complete: bool = True,
    image: "Image | Preview | None" = None,
    facts: Mapping[str, object] = {},
    apply: ApplyOutput | None = None,
) -> Run:
    """Make a run from its chains' records.

    Args:
        scene: The model and its data.
        records: One for each chain.
        complete: False if the chains were interrupted.
        image: For a mosaic, what stands for the whole image.
        facts: For a mosaic, the trace's attributes that identify the image.
        apply: For a mosaic, its own way to apply an output.
    """
    from mppkit.runs.cataloguing import outlined
    from mppkit.runs.components import components
    from mppkit.runs.trace import build_trace

    if image is None:
        image = scene.image
    result = with_outputs(first_result(scene, records), scene, apply)
    result = outlined(result, scene)
    result = replace(result, objects=scene.model.object.record_layout.labelled(result.objects))
    calibration = calibration_without_image(scene.model) if image is None else image.calibration
    result = calibrated(result, calibration)

    model = model_text(scene.model)
    remarks = [*column_remarks(scene), *remarks_on(scene, records, result)]
    attributes = run_facts(scene, model, image, remarks)
    attributes["complete"] = int(complete)
    attributes["result_chain"] = result_chain(scene, records)
    if facts:
        attributes.update(facts)
    elif isinstance(image, Image):
        attributes["image_digest"] = image.digest
    trace = build_trace(scene, records, attributes)
    curves = components(scene, trace, result)
    if curves is not None:
        trace["components"] = curves

    if count := trace.attrs["n_invalid"]:
        log.warning("%d proposals were refused because a term or kernel gave NaN or an infinite gain.", count)
    if not complete:
        log.warning("Interrupted: the run holds only the draws made so far.")
    return Run(trace, result, scene, model, backdrop=plotted(scene, trace) or image)


def load(folder: str | Path) -> Run:
    """Read a run that was saved by `mppkit sample`, by `sample(..., output=...)` or by `Run.save`.

    Loading needs neither the data nor the model's plugins. It runs none of the model's code and reads no
    pickle, so the run has no `scene`. The objects and tables come from trace.nc: edits to the CSV files
    beside it are not seen.

    Args:
        folder: The run's folder, or the path of its trace.nc.

    Returns:
        The run, with its trace, objects, tables and picture.

    Raises:
        InputError: If the folder has no trace.nc, if that file is damaged, or if it is in a newer format
            than this version of mppkit reads. An unfinished run may have no results until you `resume` it.

    Example:
        ```python
        import mppkit as mpp
        from mppkit.diagnostics import diagnose

        run = mpp.load("out")
        print(run.objects)
        print(diagnose(run))
        ```
    """
    from mppkit.runs.stored_result import read_trace

    path = Path(folder) if Path(folder).is_file() else Path(folder, TRACE)
    if not path.is_file():
        is_unfinished = path.with_name(CHECKPOINT).exists()
        advice = "its run is unfinished, so `mppkit resume` it" if is_unfinished else "it has no trace.nc"
        raise InputError(f"{folder} holds no results: {advice}")
    trace, result, model = read_trace(path)
    picture = path.with_name("overlay.png")
    return Run(trace, result, None, model, picture.read_bytes() if picture.is_file() else None)
