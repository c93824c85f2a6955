"""Masks that follow the image rather than the fitted shapes."""

import dataclasses

import numpy as np
from pydantic import Field

import mppkit as mpp
from mppkit.models.blobs.blob import blob_type
from mppkit.models.blobs.reading import ReadsBlobs, plane_of
from mppkit.models.specimen import specimen_of


class BlobMasks(ReadsBlobs, mpp.Output):
    """The output that draws labels.tif along each blob's real edge.

    It adds the columns `area`, `brightness` and `on_border`. `BlobContrast` brings it by default.

    Attributes:
        level: Where the edge is, as a share of the way from the background up to the blob's own brightness.
    """

    level: float = Field(0.3, gt=0, lt=1)

    reads_image = True

    def check(self, scene: mpp.SceneView) -> None:
        blob_type(scene)
        scene.require_image()

    def apply(self, result: mpp.Result, scene: mpp.SceneView) -> mpp.Result:
        from mppkit.models.blobs.painting import paint

        kind = blob_type(scene)
        image = scene.require_image()
        specimen = specimen_of(image, self.specimen)
        blobs = kind.placed(result.objects)
        blobs["x"] -= specimen.corner[0]
        blobs["y"] -= specimen.corner[1]
        own = paint(blobs, kind, plane_of(image, self.reading), self.level)
        labels = specimen.in_picture(own, image.shape)
        inside = labels > 0
        count = len(result.objects)
        area = np.bincount(labels[inside] - 1, minlength=count)
        light = np.bincount(labels[inside] - 1, image.pixels[inside].mean(-1, dtype=float), count)
        objects = result.objects.assign(
            area=area,
            brightness=light / np.where(area, area, np.nan),
            on_border=np.isin(np.arange(count) + 1, np.r_[own[0], own[-1], own[:, 0], own[:, -1]]),
        )
        return dataclasses.replace(result, objects=objects, labels=labels)
