"""Solvers drive a model along a temperature schedule and record a trace."""

from mppkit.solvers.anneal import Anneal
from mppkit.solvers.base import Record, Solver, Worker
from mppkit.solvers.mcmc import Mcmc
from mppkit.solvers.schedule import Schedule
from mppkit.solvers.tempering import Tempering

__all__ = ["Anneal", "Mcmc", "Record", "Schedule", "Solver", "Tempering", "Worker"]
