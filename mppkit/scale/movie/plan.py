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
from mppkit.observations.signal_traits import given_maps
from mppkit.outputs import Result
from mppkit.outputs.units import calibrated
from mppkit.parts import Remark
from mppkit.parts.unknowns import Values
from mppkit.runs.cataloguing import outlined
from mppkit.runs.checkpoint import Arrays
from mppkit.runs.drawing import styled
from mppkit.runs.driver import resolved
from mppkit.runs.executor import Executor, Resources
from mppkit.runs.run import Run
from mppkit.runs.store import PIECES
from mppkit.runs.trace import with_held
from mppkit.scale import pieces
from mppkit.scale.movie.block import FRAMES, Block, held_in, sample_block
from mppkit.scale.movie.calibration import calibration, values_in
from mppkit.scale.movie.frames import Frames
from mppkit.scale.movie.montage import Montage, suits_montages
from mppkit.scale.pieces import At
from mppkit.scene import Model, Scene
from mppkit.solvers.pilot_part import LEAST_OBJECTS

TYPICAL_PIXELS = 2**15  # the most in the frames of the pilot run
MONTAGE_PIXELS = 2**17  # the most in the frames of one montage
BUSY = 0.9  # the quantile of contrast at which frames are taken for the pilot run
FEWEST_TYPICAL_OBJECTS = 5
CALIBRATION = (-1,)  # its place among the saved blocks


class _Shared(NamedTuple):
    """What all blocks have in common. Without a montage, each frame estimates its own parameters."""

    model: Model
    montage: Montage | None = None
    noise: np.ndarray = np.zeros(0)
    values: Values = {}
    held: Sequence[str] = ()
    remarks: Sequence[Remark] = ()


class Movie:
    """A movie whose frames are sampled in blocks, and then joined into one run.

    Attributes:
        model: the model as it was given.
        scene: its scene on one frame.
    """

    folder_name = PIECES

    def __init__(self, model: Model, frames: Frames) -> None:
        for name in "log_likelihood", "predictions":
            if getattr(model.solver, name, None):
                raise InputError(f"a movie keeps no `{name}`: for that, run one of its frames with --page")
        self.frames = frames
        self.shape = frames.first.shape
        self.digest = frames.contents.digest
        self._numbers = list(frames.contents.contrasts)  # of the frames that hold data
        self.model = model.replace(object=model.object.replace(dimensions=len(self.shape)))
        self.scene = resolved(Scene(self.model, self._read(self._busy_frames(1)[0])))

    def _busy_frames(self, most: int) -> list[int]:
        """From each of some equal stretches, a frame with much in it. The very busiest may be a flash."""
        contrasts = self.frames.contents.contrasts
        chosen = []
        for stretch in np.array_split(self._numbers, min(most, len(self._numbers))):
            ranked = sorted(stretch.tolist(), key=lambda number: contrasts[number])
            chosen.append(ranked[int(BUSY * (len(ranked) - 1))])
        return chosen

    def _read(self, frame: int) -> Image:
        return read_image(self.frames.raster(frame), dimensions=None)

    def solve(self, saved: Path | None, resources: Resources) -> Run:
        """Sample the blocks that are not yet in the folder `saved`, and join them all."""
        if suits_montages(self.model, self.scene):
            shared = self._calibrated(saved, resources)
            per_block = max(MONTAGE_PIXELS // math.prod(self.shape), 1)
        else:
            shared = _Shared(self.model)
            per_block = 1
        stretches = np.array_split(self._numbers, math.ceil(len(self._numbers) / per_block))
        blocks: dict[At, list[int]] = {(k,): numbers.tolist() for k, numbers in enumerate(stretches)}

        def block_at(at: At) -> Block:
            frames = [self._read(number) for number in blocks[at]]
            seed = pieces.seed_at(self.model, at)
            return Block(blocks[at], frames, seed, shared.montage, shared.noise, shared.values)

        totals = pieces.Totals(self.scene)
        with Executor(shared.model, resources) as executor:
            outcomes = pieces.solved(executor, sample_block, list(blocks), block_at, saved, resources.report)
            for at, outcome in outcomes:
                totals.add(outcome, len(blocks[at]))
        return self._joined(totals, shared)

    def _typical_frames(self) -> list[Image]:
        """The frames for the pilot run: enough to hold the objects that it needs, within its size."""
        most = max(TYPICAL_PIXELS // math.prod(self.shape), 1)
        enough = math.ceil(LEAST_OBJECTS / max(self.scene.size, 1))
        count = min(max(enough, math.ceil(most / 2)), most)
        return [self._read(number) for number in self._busy_frames(count)]

    def _calibrated(self, saved: Path | None, resources: Resources) -> _Shared:
        """Find what all blocks share by a pilot run on a montage of typical frames, unless that is saved."""
        signal = self.model.signal
        assert signal
        frames = self._typical_frames()
        typical = Montage.of(self.scene, self.shape, signal.margin).scene(self.model, frames)
        found = pieces.saved_piece(saved, CALIBRATION)
        if found is None:
            # The bar stays at 0, but each report lets an interruption through.
            found = calibration(typical, Resources(resources.threads, None, lambda _: resources.report(0.0)))
            pieces.save_piece(saved, CALIBRATION, found)
        values = values_in(found, typical)
        held = held_in(typical)

        # Keep what the model estimated from the montage, with a single frame's margin, maps and window.
        on_montage = typical.model.signal
        assert on_montage
        for_frame = on_montage.replace(margin=signal.margin, **given_maps(signal))
        energy = [for_frame if term is on_montage else term for term in typical.model.energy]
        model = typical.model.replace(energy=energy, window=self.model.window)
        montage = Montage.of(typical, self.shape, signal.margin)
        remarks = _calibration_remarks(found, values, held, len(frames))
        return _Shared(model, montage, found["noise"], values, held, remarks)

    def _joined(self, totals: pieces.Totals, shared: _Shared) -> Run:
        kind = self.scene.model.object
        tables = totals.tables()
        objects = tables.pop("objects")
        result = outlined(Result(objects, kind.geometry, kind.outline(objects), tables=tables), self.scene)
        result = replace(styled(result, self.scene), objects=kind.record_layout.labelled(objects))
        frames: pd.DataFrame = tables[FRAMES]
        fullest = int(frames["frame"][frames["n_objects"].idxmax()])
        image = self._read(fullest)
        facts = {"image_digest": self.digest, "n_frames": self.frames.count, "shown_frame": fullest}
        remarks = [*totals.remarks("frames", "frames.csv says which"), *shared.remarks]
        if missing := self.frames.count - len(self._numbers):
            remarks.append(Remark("movie", f"less {missing} of its frames, which hold no data"))
        whole = pieces.without_data(self.scene, self.model)
        records = totals.records({})
        run = pieces.joined_run(whole, records, calibrated(result, image.calibration), image, facts, remarks)
        run.trace["posterior"] = with_held(run.trace["posterior"].to_dataset(), [*shared.held])
        return run


def _calibration_remarks(found: Arrays, values: Values, held: Sequence[str], frames: int) -> list[Remark]:
    """What the pilot run chose, and whether it saw enough objects to be trusted."""
    remarks = [Remark(*fields) for fields in json.loads(found["choices"].item())]
    count = int(found["count"])
    check = Remark("calibration", f"{count} objects in {frames} frames", "model").doubting(
        held and count < FEWEST_TYPICAL_OBJECTS,
        f"the parameters rest on only {count} objects, in the {frames} frames that were tried",
        "give those that you know, such as the shape",
    )
    remarks.append(check)
    shown = ", ".join(f"{name} {values[name]:.3g}" for name in held if not np.ndim(values[name]))
    if shown:
        remarks.append(Remark("parameters", shown))
    return remarks
