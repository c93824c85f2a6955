"""Runs spatstat, the peer for point patterns. It needs `Rscript` on the path, with spatstat installed."""

import shutil
import subprocess


class MissingPeer(SystemExit):
    """A benchmark cannot go on, since the program that it compares with is not installed."""


def run_r(code: str) -> list[float]:
    """The numbers that some R code prints."""
    if not shutil.which("Rscript"):
        raise MissingPeer("This comparison needs Rscript with spatstat, such as conda-forge's r-spatstat.")
    script = f"suppressMessages(library(spatstat)); set.seed(1); {code}"
    return [float(word) for word in subprocess.check_output(["Rscript", "-e", script], text=True).split()]


def rmh_rate(model: str, start: str, proposals: int) -> float:
    """Births and deaths proposed per CPU second, from a settled start and without rmh's set-up time."""
    (rate,) = run_r(f"""
        model <- {model}
        go <- function(start, n) rmh(model, start=start, verbose=FALSE, saveinfo=FALSE,
                                     control=list(p=0, q=0.5, expand=1, nrep=n))
        settled <- list(x.start=go({start}, {proposals}))
        seconds <- function(n) sum(system.time(go(settled, n))[1:2])
        cat({proposals} / (seconds({proposals}) - seconds(1)))
    """)
    return rate
