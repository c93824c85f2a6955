"""Object types: a position, named marks, derived geometry and an outline."""

from mppkit.objects.base import ObjectType, Size
from mppkit.objects.basic import Point, Segment, Sphere
from mppkit.objects.from_marks import object_type

__all__ = ["ObjectType", "Point", "Segment", "Size", "Sphere", "object_type"]
