"""How a movie is cut into blocks of frames, and how their outcomes become one run."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mppkit.errors import InputError
from mppkit.image import Image, read_image
from mppkit.outputs import Result
from mppkit.outputs.units import calibrated
from mppkit.parts import Remark
from mppkit.parts.unknowns import Values
from mppkit.runs.cataloguing import outlined
from mppkit.runs.checkpoint import write_arrays
from mppkit.runs.drawing import styled
from mppkit.runs.driver import resolved
from mppkit.runs.executor import Resources
from mppkit.runs.run import Run
from mppkit.runs.trace import with_held
from mppkit.scale import pieces
from mppkit.scale.mosaic.layout import At
from mppkit.scale.movie.block import FRAMES, Block, held_in, sample_block
from mppkit.scale.movie.calibration import calibration, values_in
from mppkit.scale.movie.frames import Frames
from mppkit.scale.movie.sheet import Sheet, suits_sheets
from mppkit.scene import Model, Scene
from mppkit.solvers.pilot_part import LEAST_OBJECTS

TYPICAL_PIXELS, SHEET_PIXELS = 2**15, 2**17  # in the frames themselves
BUSY = 0.9  # the quantile of contrast at which frames are taken for the pilot run
FEWEST_TYPICAL_OBJECTS = 5
CALIBRATION = (-1,)  # its place among the saved blocks


class _Shared(NamedTuple):
    """What all blocks have in common. Without a sheet, each frame estimates its own parameters."""

    model: Model
    sheet: Sheet | None = None
    noise: np.ndarray = np.zeros(0)
    values: Values = {}
    held: Sequence[str] = ()
    remarks: Sequence[Remark] = ()


class Movie:
    """`model` is as it was given, and `scene` is that of one frame."""

    def __init__(self, model: Model, frames: Frames) -> None:
        for name in "log_likelihood", "predictions":
            if getattr(model.solver, name, None):
                raise InputError(f"a movie keeps no `{name}`: for that, run one of its frames with --page")
        self.frames, self.shape = frames, frames.first.shape
        self._numbers = [*frames.contents.contrasts]
        self.model = model.replace(object=model.object.replace(dimensions=len(self.shape)))
        self.scene = resolved(Scene(self.model, self._read(self._spread_out(1)[0])))

    def _spread_out(self, most: int) -> list[int]:
        """From each of some equal stretches, a frame with much in it. The very busiest may be a flash."""
        stretches = np.array_split(self._numbers, min(most, len(self._numbers)))
        ranked = (sorted(own.tolist(), key=self.frames.contents.contrasts.__getitem__) for own in stretches)
        return [numbers[int(BUSY * (len(numbers) - 1))] for numbers in ranked]

    def _read(self, frame: int) -> Image:
        return read_image(self.frames.raster(frame), dimensions=None)

    def solve(self, saved: Path | None, resources: Resources) -> Run:
        shared = (
            self._calibrated(saved, resources)
            if suits_sheets(self.model, self.scene)
            else _Shared(self.model)
        )
        most = max(SHEET_PIXELS // math.prod(self.shape), 1) if shared.sheet else 1
        blocks = np.array_split(self._numbers, math.ceil(len(self._numbers) / most))

        def block_at(at: At) -> Block:
            numbers = blocks[at[0]].tolist()
            frames = [*map(self._read, numbers)]
            return Block(
                numbers, frames, pieces.seed_at(self.model, at), shared.sheet, shared.noise, shared.values
            )

        totals = pieces.Totals(self.scene)
        places = [(k,) for k in range(len(blocks))]
        for at, outcome in pieces.solved(sample_block, shared.model, places, block_at, saved, resources):
            totals.add(outcome, len(blocks[at[0]]))
        return self._joined(totals, shared)

    def _calibrated(self, saved: Path | None, resources: Resources) -> _Shared:
        signal = self.model.signal
        assert signal
        most = max(TYPICAL_PIXELS // math.prod(self.shape), 1)
        enough = math.ceil(LEAST_OBJECTS / max(self.scene.size, 1))
        frames = [*map(self._read, self._spread_out(min(max(enough, math.ceil(most / 2)), most)))]
        typical = Sheet.of(self.scene, self.shape, signal.margin).scene(self.model, frames)
        if (found := pieces.saved_piece(saved, CALIBRATION)) is None:
            found = calibration(
                typical, Resources(resources.threads, None, lambda share: resources.report(0.0))
            )
            if saved:
                write_arrays(pieces.piece_path(saved, CALIBRATION), found)
        values = values_in(found, typical)
        held, on_sheet = held_in(typical), typical.model.signal
        assert on_sheet
        for_frame = on_sheet.replace(margin=signal.margin, **signal.given_maps())
        energy = [for_frame if term is on_sheet else term for term in typical.model.energy]
        model = typical.model.replace(energy=energy, window=self.model.window)
        sheet = Sheet.of(typical, self.shape, signal.margin)
        count = int(found["count"])
        shown = ", ".join(f"{name} {values[name]:.3g}" for name in held if not np.ndim(values[name]))
        remarks = [
            *(Remark(*fields) for fields in json.loads(found["choices"].item())),
            Remark("calibration", f"{count} objects in {len(frames)} frames", "model").doubting(
                held and count < FEWEST_TYPICAL_OBJECTS,
                f"the parameters rest on only {count} objects, in the {len(frames)} frames that were tried",
                "give those that you know, such as the shape",
            ),
            *([Remark("parameters", shown)] if shown else []),
        ]
        return _Shared(model, sheet, found["noise"], values, held, remarks)

    def _joined(self, totals: pieces.Totals, shared: _Shared) -> Run:
        kind, tables = self.scene.model.object, totals.tables()
        objects = tables.pop("objects")
        result = outlined(Result(objects, kind.geometry, kind.outline(objects), tables=tables), self.scene)
        result = replace(styled(result, self.scene), objects=kind.record_layout.labelled(objects))
        frames: pd.DataFrame = tables[FRAMES]
        fullest = int(frames["frame"][frames["n_objects"].idxmax()])
        image = self._read(fullest)
        facts = {
            "image_digest": self.frames.contents.digest,
            "n_frames": self.frames.count,
            "shown_frame": fullest,
        }
        remarks = [*totals.remarks("frames", "frames.csv says which"), *shared.remarks]
        if missing := self.frames.count - len(self._numbers):
            remarks.append(Remark("movie", f"less {missing} of its frames, which hold no data"))
        whole = pieces.without_data(self.scene, self.model)
        records = totals.records({})
        run = pieces.joined_run(whole, records, calibrated(result, image.calibration), image, facts, remarks)
        run.trace["posterior"] = with_held(run.trace["posterior"].to_dataset(), [*shared.held])
        return run
