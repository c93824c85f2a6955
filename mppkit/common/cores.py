"""How many threads are worth starting."""

import math
import os
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")
# The files that hold a container's quota and its period, in versions 2 and 1 of Linux's control groups.
QUOTA_FILES = ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]


def cores() -> int:
    """The number of processors that this process may use, within its container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in QUOTA_FILES:
        try:
            text = " ".join((CGROUP / name).read_text() for name in names)
            quota, period = map(int, text.split())
        except (OSError, ValueError):  # no such control group, or a quota of "max"
            continue
        if quota > 0:
            count = min(count, math.ceil(quota / period))
    return count
