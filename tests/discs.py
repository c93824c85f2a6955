"""A small plugin for the tests of tiles, batches and Dask: bright discs that do not overlap."""

import contextlib
import dataclasses
import math
import os
import signal

import numpy as np

import mppkit as mpp

RADIUS = 4.0


@mpp.unary_term
def dark_spot(a, image):
    total = 0.0
    for k in range(8):
        angle = k * math.pi / 4
        total += mpp.pixel(image, a.x + 3 * math.cos(angle), a.y + 3 * math.sin(angle))
    return 5.0 - total


@mpp.pair_term(reach=8.0)
def spacing(a, b):
    return 10.0 if mpp.distance(a, b) < 2 * RADIUS else 0.0


class Brightness(mpp.Output):
    """The grey level at each centre, and a label image that marks that pixel."""

    reads_image = True

    def apply(self, result, scene):
        at = tuple(np.rint(result.objects[axis]).astype(int) for axis in "yx")
        labels = np.zeros(scene.image.shape, int)
        labels[at] = np.arange(len(result.objects)) + 1
        objects = result.objects.assign(brightness=scene.image.grey[at])
        return dataclasses.replace(result, objects=objects, labels=labels)


class Fatal(mpp.Output):
    """Kills the one process that finds the file `trigger`."""

    trigger: mpp.FilePath

    def apply(self, result, scene):
        with contextlib.suppress(FileNotFoundError):
            self.trigger.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return result


def model(**fields):
    solver = {"type": "anneal", "start": 1.0, "end": 0.05, "steps": 20, "draws": 2, "effort": 0.5}
    return mpp.Model("point", **{"energy": dark_spot + spacing, "solver": solver, "chains": 1} | fields)


def picture(side, step=16):
    """Discs on a grid, some of them on every line that halves or quarters the image, and their centres."""
    y, x = (np.indices((side, side)) + step // 2) % step - step // 2
    image = np.where(np.hypot(x, y) < RADIUS, 200, 20).astype(np.uint8)
    image[: step // 2] = image[:, : step // 2] = image[-step // 2 :] = image[:, -step // 2 :] = 20
    return image, np.mgrid[step:side:step, step:side:step].reshape(2, -1).T
