"""The gallery's models as problems for the peers, with compiled likelihoods, but for the layers'.

Positive numbers are on a log scale under a normal prior, and each target adds the true prior over that one.
"""

import math
from types import SimpleNamespace

import numba
import numpy as np

from benchmarks.peers import Number, Problem

jit = numba.njit(fastmath=True)


@jit
def poisson_count(count, expected):
    return count * math.log(expected) - math.lgamma(count + 1)


@jit
def gamma_over_normal(logs, alpha, beta, mean, sd):
    gamma = alpha * (logs + math.log(beta)) - math.lgamma(alpha) - beta * np.exp(logs)
    return (gamma + 0.5 * ((logs - mean) / sd) ** 2 + math.log(sd * math.sqrt(2 * math.pi))).sum()


def changepoints(table, objects, values, low, high) -> Problem:
    times = np.sort(table["x"].to_numpy())

    @jit
    def log_target(parameters, x, log_rates):
        order = np.argsort(x)
        logs, ends = np.append(parameters, log_rates[order]), np.append(np.append(low, x[order]), high)
        fit = np.diff(np.searchsorted(times, ends)) * logs - np.diff(ends) * np.exp(logs)
        return fit.sum() + poisson_count(len(x), 3.0) + gamma_over_normal(logs, 1.0, 0.5, 0.2, 1.2)

    rate, first = Number(0.2, 1.2, 0.3, True), np.column_stack([objects["x"], np.log(objects["rate"])])
    return Problem(
        log_target, [Number(low, high, 5), rate], [rate], (0, 20), first, np.log([values["first_rate"]])
    )


def mixture(table, objects, values) -> Problem:
    x = table["x"].to_numpy()
    middle, span, typical = (x.min() + x.max()) / 2, np.ptp(x), math.log(values["b"])

    @jit
    def log_target(parameters, mu, log_precisions, log_masses):
        density, masses = np.zeros(len(x)), np.exp(log_masses)
        for k in range(len(mu)):
            precision = math.exp(log_precisions[k])
            for i in range(len(x)):
                density[i] += (
                    masses[k] * math.sqrt(precision) * math.exp(-0.5 * precision * (x[i] - mu[k]) ** 2)
                )
        prior = gamma_over_normal(log_precisions, 2.0, math.exp(parameters[0]), 0.4 - typical, 1.1)
        prior += gamma_over_normal(log_masses, 1.0, 1.0, -0.5, 1.2)
        prior += gamma_over_normal(parameters, 0.2, 10 / span**2, typical, 2.0)
        return np.log(density / masses.sum() + 1e-300).sum() + prior

    columns = [
        Number(middle, span, 0.7, True),
        Number(0.4 - typical, 1.1, 0.7, True),
        Number(-0.5, 1.2, 0.5, True),
    ]
    first = np.column_stack([objects["mu"], np.log(objects["precision"]), np.log(objects["mass"])])
    return Problem(
        log_target, columns, [Number(typical, 2.0, 0.6, True)], (1, 30), first, np.array([typical])
    )


def sinusoids(table, objects, values) -> Problem:
    x, y, error = (table[name].to_numpy() for name in ("x", "y", "error"))
    instrument, x, scale = np.unique(table["instrument"], return_inverse=True)[1], x - x.mean(), y.std()

    @jit
    def log_target(parameters, frequencies, log_amplitudes, phases):
        residuals, variances = y - parameters[1:][instrument], error**2 + parameters[0] ** 2
        for k in range(len(phases)):
            residuals -= math.exp(log_amplitudes[k]) * np.sin(2 * math.pi * frequencies[k] * x + phases[k])
        fit = -0.5 * (residuals**2 / variances + np.log(variances)).sum()
        return fit + poisson_count(len(phases), 1.0) - 0.5 * (parameters[0] / scale) ** 2

    sizes = Number(math.log(scale / 10), math.log(10 * scale), 0.15)
    columns = [Number(1 / 5000, 1 / 5, 0.1 / np.ptp(x)), sizes, Number(0, 2 * math.pi, 0.2)]
    offsets = [Number(y.mean(), np.ptp(y), 0.3, True)] * len(values["offset"])
    first = np.column_stack([objects["frequency"], np.log(objects["amplitude"]), objects["phase"]])
    start = np.append(values["jitter"], values["offset"])
    return Problem(log_target, columns, [Number(0, 5 * scale, 0.15), *offsets], (0, 20), first, start)


def voronoi(table, objects, values, bounds) -> Problem:
    x, y, value = (table[name].to_numpy() for name in ("x", "y", "value"))
    scale = value.std()

    @jit
    def log_target(parameters, across, down, levels):
        least, mean = np.full(len(x), 1e300), np.zeros(len(x))
        for k in range(len(levels)):
            for i in range(len(x)):
                square = (x[i] - across[k]) ** 2 + (y[i] - down[k]) ** 2
                mean[i], least[i] = (levels[k], square) if square < least[i] else (mean[i], least[i])
        noise = parameters[0]
        fit = -0.5 * ((value - mean) ** 2).sum() / noise**2 - len(x) * math.log(noise)
        return fit - 0.5 * (noise / scale) ** 2

    columns = [
        Number(*bounds[:2], 0.4),
        Number(*bounds[2:], 0.4),
        Number(value.mean(), 2 * scale, 0.15, True),
    ]
    first, noise = objects[["x", "y", "value"]].to_numpy(), Number(1e-6, 5 * scale, 0.04)
    return Problem(log_target, columns, [noise], (1, 100), first, np.array([values["noise"]]), cells=True)


def layers(table, objects, values, function) -> Problem:
    """With the gallery's own `function`, as plain Python."""
    depth, seconds = table["depth"].to_numpy(), table["seconds"].to_numpy()

    def log_target(parameters, bottom, log_speed):
        order = np.argsort(bottom)
        medium = SimpleNamespace(bottom=bottom[order], speed=np.exp(log_speed[order]))
        fit = function(medium, depth, seconds, parameters[0]).sum()
        return fit + poisson_count(len(bottom), 2.0) - 0.5 * (parameters[0] / 0.1) ** 2

    columns = [Number(0, 3, 0.1), Number(math.log(1.5), math.log(6), 0.06)]
    first = np.column_stack([objects["bottom"], np.log(objects["speed"])])
    return Problem(
        log_target, columns, [Number(1e-6, 0.5, 0.008)], (1, 10), first, np.array([values["noise"]])
    )
