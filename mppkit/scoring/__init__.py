"""Results against the truth: boundaries by matched pixels, instances by overlap, positions by distance."""

from mppkit.scoring.boundaries import boundary_counts, draw_segments
from mppkit.scoring.counts import Counts
from mppkit.scoring.instances import instance_counts
from mppkit.scoring.positions import position_counts
from mppkit.scoring.results import pair_runs, score, score_table

__all__ = [
    "Counts",
    "boundary_counts",
    "draw_segments",
    "instance_counts",
    "pair_runs",
    "position_counts",
    "score",
    "score_table",
]
