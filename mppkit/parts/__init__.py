"""What every part of a model is: its schema, its name, and what it may ask of a scene."""

from mppkit.parts.part import DUMPER, Part, parser
from mppkit.parts.remarks import Remark
from mppkit.parts.view import Bounds, SceneView, blaming

__all__ = ["Bounds", "DUMPER", "Part", "Remark", "SceneView", "blaming", "parser"]
