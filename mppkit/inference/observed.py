"""The scene that chains run on when the objects are observed, and only the parameters are sampled."""

from typing import Any

import numpy as np

from mppkit.engine.window import inside
from mppkit.errors import InputError
from mppkit.inference.border import AnyScene, border_for, given_border, interaction_range, leaves_room


def conditioned(scene: AnyScene) -> AnyScene:
    """The scene given its observed objects in the border. A scene without `observed` stays as it is."""
    if scene.model.observed is None:
        return scene
    return scene.derived(_given_observed_border)


def _given_observed_border(scene: Any) -> Any:
    model = scene.model
    objects = model.object.record_layout.records(model.observed)
    n_outside = np.count_nonzero(~inside(scene, objects))
    if n_outside:
        raise InputError(f"observed: {n_outside:,} of the {len(objects):,} objects lie outside the window")
    prior_terms = [term for term in model.energy if not scene.is_data(term)]
    border = border_for(scene, interaction_range(scene, prior_terms))
    if not leaves_room(scene, border):
        raise InputError(f"observed: a border as wide as the longest reach, {border:g}, leaves no window")
    inner_scene, _ = given_border(scene, objects, border)
    return inner_scene
