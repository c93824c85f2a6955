"""Line segments that join into chains: terms, moves and linking."""

from mppkit.models.segments.bridge import Bridge
from mppkit.models.segments.extend import Extend
from mppkit.models.segments.fitness import MeanAlong, WelchContrast
from mppkit.models.segments.interactions import DiscOverlaps, FreeEnds, Joints, NoDoubling
from mppkit.models.segments.joint_moves import Modify, MoveEnd, MoveJoint, SplitSegment
from mppkit.models.segments.link import Link
from mppkit.models.segments.oriented_birth import OrientedBirth
from mppkit.models.segments.oriented_term import OrientedEvidence
from mppkit.models.segments.ridges import Ridges

__all__ = [
    "Bridge",
    "DiscOverlaps",
    "Extend",
    "FreeEnds",
    "Joints",
    "Link",
    "MeanAlong",
    "Modify",
    "MoveEnd",
    "MoveJoint",
    "NoDoubling",
    "OrientedBirth",
    "OrientedEvidence",
    "Ridges",
    "SplitSegment",
    "WelchContrast",
]
