"""The data term for blobs."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

import mppkit as mpp
from mppkit.models.blobs.blob import blob_type
from mppkit.models.blobs.geometry import ROW_HEIGHTS, ROW_WEIGHTS, ROWS, chord
from mppkit.models.blobs.masks import BlobMasks
from mppkit.models.blobs.reading import ReadsBlobs, plane_of
from mppkit.models.filters import highest
from mppkit.models.specimen import specimen_of
from mppkit.models.suitability import coverage_remark, is_searched

if TYPE_CHECKING:
    from mppkit.models.blobs.evidence import Evidence

RIM_POINTS = 28
SPARE_BLOBS = 10  # expected beyond those that the bodies would hold
TISSUE = 3  # long, crowded nuclei in stained tissue take as much search as this many each


class Grid(NamedTuple):
    """Where the evidence lies: its cells to a pixel, and the first cell's corner."""

    zoom: float
    x: float
    y: float


class BlobContrast(ReadsBlobs, mpp.UnaryTerm):
    """The data term that rewards a blob for standing out from its surroundings, whatever its brightness.

    It also has the fields `polarity`, `stain` and `specimen`, which say how the picture is read.

    Attributes:
        sensitivity: Above 1 it finds fainter blobs, and below 1 only the plainer ones.
        body: The cost of covering a typical blob's area of background.
        rim: The reward for a typical blob's perimeter of outline that runs along an edge.
        outline: The cost of that much outline, wherever it runs.
        presence: The cost of each blob. One that the border cuts pays only for its share within the image.
        fill: The reward for covering a blob's body, as a share of `body`.
        knee: Above this many times a typical blob's height, brightness counts by its logarithm, so that glare
            hides no neighbour.

    Example:
        ```python
        model = mpp.Model(Ellipse(radius=(5, 15)), energy=[BlobContrast(), Overlap()], solver=mpp.Anneal())
        ```
    """

    is_data = True

    sensitivity: mpp.Positive = 1.0
    body: mpp.Finite = 1.0
    rim: mpp.Finite = 2.0
    outline: mpp.Finite = 0.22
    presence: mpp.Finite = 0.27
    fill: mpp.NonNegative = 0.24
    knee: mpp.Positive | None = None

    knows_crops = True

    def coefficients(self, scene: mpp.SceneView) -> dict[str, float]:
        return {"body": -self.body, "rim": -self.rim, "outline": self.outline, "presence": self.presence}

    def with_weights(self, weights: Sequence[float], scene: mpp.SceneView) -> Self:
        body, rim, outline, presence = weights
        return self.replace(body=-body, rim=-rim, outline=outline, presence=presence, weight=1.0)

    def check(self, scene: mpp.SceneView) -> None:
        radius = blob_type(scene).typical_radius
        most = max(*scene.require_image().shape, 100)
        if not 0.999 < radius <= most:
            raise mpp.InputError(f"the typical radius should be from 1 to {most} pixels, not {radius:.3g}")

    def evidence(self, scene: mpp.SceneView) -> "Evidence":
        """The maps of bodies and edges in the scene's image. They are computed once."""
        from mppkit.models.blobs.evidence import evidence

        radius = blob_type(scene).typical_radius
        plane = plane_of(scene.require_image(), self.reading)
        return plane.derived(evidence, radius, self.sensitivity, self.knee, self.stain != "none")

    def bounds(self, scene: mpp.SceneView) -> tuple[float, float, float, float]:
        """The edges of the rectangle that the evidence covers."""
        return specimen_of(scene.require_image(), self.specimen).bounds(scene)

    def birth_map(self, scene: mpp.SceneView) -> np.ndarray:
        depth = self.evidence(scene).depth
        # A high power leaves little but the crests of the depth, which are the middles of blobs.
        return (depth / np.maximum(highest(depth, 5), 1e-6)) ** 12

    def expected_count(self, scene: mpp.SceneView, count: float) -> float:
        evidence = self.evidence(scene)
        cells_per_blob = math.pi * (blob_type(scene).typical_radius * evidence.zoom) ** 2
        held = float((evidence.body > 0).sum()) / cells_per_blob
        return (SPARE_BLOBS + held) * (1 if self.stain == "none" else TISSUE)

    def outputs(self, scene: mpp.SceneView) -> list[mpp.Output]:
        return [BlobMasks(level=0.3 if self.stain == "none" else 0.45, **self.reading._asdict())]

    def remarks(self, scene: mpp.SceneView, result: mpp.Result) -> Iterator[mpp.Remark]:
        from mppkit.models.blobs.suitability import blob_remarks, covered

        radii = result.objects["radius"].to_numpy()
        yield from blob_remarks(scene.require_image(), self.reading, blob_type(scene), radii)
        if is_searched(scene):
            places = covered(scene, self.evidence(scene), self.bounds(scene), result.objects)
            yield coverage_remark(places, scene, result)

    def prepare(self, scene: mpp.SceneView) -> dict[str, Any]:
        kind = blob_type(scene)
        body, edges, _, zoom = self.evidence(scene)
        gain = (body - 1) / 2 + self.fill * (body + 1) / 2
        return {
            "sums": np.pad(gain.cumsum(1, dtype=np.float32), [(0, 0), (1, 0)]),
            "edges": edges,
            "grid": Grid(zoom, *self.bounds(scene)[::2]),
            "unit_rim": kind.unit_rim(RIM_POINTS),
            "typical": kind.typical_radius,
            "cornered": kind.cornered,
        }

    @staticmethod
    def statistic(
        a: mpp.ObjectRecord,
        sums: np.ndarray,
        edges: np.ndarray,
        grid: Grid,
        unit_rim: np.ndarray,
        typical: float,
        cornered: bool,
    ) -> tuple[float, float, float, float]:
        rim, outline, presence = _along_the_rim(a, edges, grid, unit_rim)
        column = (a.x - grid.x) * grid.zoom
        row = (a.y - grid.y) * grid.zoom
        if not (0 <= column <= edges.shape[1] and 0 <= row <= len(edges)):
            presence = 1.0  # on a frame, where a blob that grazed the specimen would be all but free
        around = 2 * math.pi * typical
        body = _over_the_body(a, sums, grid, cornered)
        return body / (math.pi * typical**2), rim / around, outline / around, presence


def contrast_of(scene: mpp.SceneView) -> BlobContrast | None:
    """The model's `blob_contrast` term, if it has one."""
    return next((term for term in scene.model.energy if isinstance(term, BlobContrast)), None)


def _over_the_body(a: mpp.ObjectRecord, sums: np.ndarray, grid: Grid, cornered: bool) -> float:
    """The integral of a map over the blob, from the map's running sums along rows."""
    top = max(a.y - a.height, grid.y)
    bottom = min(a.y + a.height, len(sums) / grid.zoom + grid.y)
    middle = (top + bottom) / 2
    half = max(bottom - top, 0.0) / 2
    total = 0.0
    for k in range(ROWS):
        y = middle + half * ROW_HEIGHTS[k]
        left, right = chord(a, y, cornered)
        row = min(max(int((y - grid.y) * grid.zoom), 0), len(sums) - 1)
        to_right = _sum_to(sums, row, (right - grid.x) * grid.zoom)
        to_left = _sum_to(sums, row, (left - grid.x) * grid.zoom)
        total += ROW_WEIGHTS[k] * (to_right - to_left)
    return total * half / grid.zoom


def _sum_to(sums: np.ndarray, row: int, x: float) -> float:
    """A row's running sum at a place between its cells."""
    x = min(max(x, 0.0), sums.shape[1] - 1.001)
    cell = int(x)
    return sums[row, cell] + (x - cell) * (sums[row, cell + 1] - sums[row, cell])


def _along_the_rim(
    a: mpp.ObjectRecord, edges: np.ndarray, grid: Grid, unit_rim: np.ndarray
) -> tuple[float, float, float]:
    """The length of outline on edges that face its way, and the length and the share within the image."""
    supported = seen = points = 0.0
    for k in range(len(unit_rim)):
        s, t = unit_rim[k, 0], unit_rim[k, 1]
        normal_s, normal_t = unit_rim[k, 2], unit_rim[k, 3]
        x = (a.x + s * a.ux + t * a.vx - grid.x) * grid.zoom
        y = (a.y + s * a.uy + t * a.vy - grid.y) * grid.zoom
        if 0 <= x < edges.shape[1] and 0 <= y < edges.shape[0]:
            normal_x = normal_s * a.vy - normal_t * a.uy
            normal_y = normal_t * a.ux - normal_s * a.vx
            length = math.sqrt(normal_x * normal_x + normal_y * normal_y)
            edge_x = edges[int(y), int(x), 0]
            edge_y = edges[int(y), int(x), 1]
            flux = normal_x * edge_x + normal_y * edge_y
            strength = edge_x * edge_x + edge_y * edge_y
            # The eighth power of the cosine: grain within a blob seldom faces just the right way.
            facing = (flux * flux / (length * length * strength + 1e-30)) ** 4
            supported += math.copysign(length * strength * facing, flux)
            seen += length
            points += 1
    return supported, seen, points / len(unit_rim)
