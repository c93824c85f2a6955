"""Comparing results with ground truth: boundaries by matched pixels, instances by overlap."""

from mppkit.scoring.boundaries import boundary_counts, draw_segments
from mppkit.scoring.counts import Counts
from mppkit.scoring.instances import instance_counts

__all__ = ["Counts", "boundary_counts", "draw_segments", "instance_counts"]
