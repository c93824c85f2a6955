"""A model, its file, and a model joined to its data."""

from mppkit.parts import blaming
from mppkit.scene.model import Model
from mppkit.scene.modelfile import load_model, save_model
from mppkit.scene.scene import Scene

__all__ = ["Model", "Scene", "blaming", "load_model", "save_model"]
