"""Object types: a position, named marks, derived geometry and an outline."""

from mppkit.objects.base import ObjectType, Size
from mppkit.objects.basic import Point, Segment
from mppkit.objects.from_marks import object_type
from mppkit.objects.kinds import Kinds
from mppkit.objects.round import Sphere

__all__ = ["Kinds", "ObjectType", "Point", "Segment", "Size", "Sphere", "object_type"]
