"""The cycle of a directed graph with the most gain per cost, by Howard's policy iteration."""

import numpy as np

from mppkit.loops import loop

SLACK = 1e-9  # a relative improvement below this is rounding


@loop
def best_cycle(tail: np.ndarray, head: np.ndarray, gain: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """The cycle's arcs in order. Costs are positive, and an arc leaves every node that one enters.

    Each node follows one arc, so every path ends in a cycle. A node turns to an arc that leads to a better
    cycle, or to an equal one by a better way, until none can.
    """
    policy = np.full(tail.max() + 1, -1)
    for arc in range(len(tail)):
        if policy[tail[arc]] < 0 or cost[arc] < cost[policy[tail[arc]]]:
            policy[tail[arc]] = arc
    ratio, value = np.full(len(policy), -np.inf), np.zeros(len(policy))
    slack = SLACK * np.abs(gain).max()
    improved = True
    while improved:
        _evaluate(policy, head, gain, cost, ratio, value)
        improved = False
        best_ratio, best_value = ratio.copy(), value.copy()
        for arc in range(len(tail)):
            node, onward = tail[arc], ratio[head[arc]]
            worth = value[head[arc]] + gain[arc] - onward * cost[arc]
            if onward > best_ratio[node] or (onward == best_ratio[node] and worth > best_value[node] + slack):
                best_ratio[node], best_value[node], policy[node] = onward, worth, arc
                improved = True
    node = ratio.argmax()
    for _ in range(len(policy)):
        node = head[policy[node]]
    cycle = [policy[node]]
    while head[cycle[-1]] != node:
        cycle.append(policy[head[cycle[-1]]])
    return np.array(cycle)


@loop
def _evaluate(
    policy: np.ndarray,
    head: np.ndarray,
    gain: np.ndarray,
    cost: np.ndarray,
    ratio: np.ndarray,
    value: np.ndarray,
) -> None:
    """Each node's cycle's ratio, and the surplus that it gathers on the way there."""
    visitor = np.full(len(policy), -1)
    path = np.empty(len(policy), np.int64)
    for start in range(len(policy)):
        node, length = start, 0
        while policy[node] >= 0 and visitor[node] < 0:
            visitor[node], path[length] = start, node
            node, length = head[policy[node]], length + 1
        if length and visitor[node] == start:
            entry = np.argmax(path[:length] == node)
            # A cycle is always summed from its lowest node, so that its ratio is the same to the last bit.
            ring = np.roll(path[entry:length], -path[entry:length].argmin())
            path[entry:length] = np.roll(ring, -1)
            ratio[ring[0]], value[ring[0]] = gain[policy[ring]].sum() / cost[policy[ring]].sum(), 0.0
            length -= 1
        for node in path[:length][::-1]:
            arc = policy[node]
            ratio[node] = ratio[head[arc]]
            value[node] = value[head[arc]] + gain[arc] - ratio[node] * cost[arc]
