"""The cycle of a directed graph with the most gain per cost, by Howard's policy iteration."""

import numpy as np

from mppkit.loops import loop

SLACK = 1e-9  # a relative improvement below this is rounding


@loop
def best_cycle(tail: np.ndarray, head: np.ndarray, gain: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Give the arcs of the best cycle, in order.

    Costs must be positive, and an arc must leave every node that one enters. Each node follows one arc, its
    policy, so every path ends in a cycle. A node turns to an arc that leads to a better cycle, or to an equal
    one by a better way, until none can.
    """
    policy = np.full(tail.max() + 1, -1)
    for arc in range(len(tail)):
        if policy[tail[arc]] < 0 or cost[arc] < cost[policy[tail[arc]]]:
            policy[tail[arc]] = arc
    ratio = np.full(len(policy), -np.inf)
    value = np.zeros(len(policy))
    slack = SLACK * np.abs(gain).max()
    improved = True
    while improved:
        _evaluate(policy, head, gain, cost, ratio, value)
        improved = False
        best_ratio = ratio.copy()
        best_value = value.copy()
        for arc in range(len(tail)):
            node = tail[arc]
            new_ratio = ratio[head[arc]]
            new_value = value[head[arc]] + gain[arc] - new_ratio * cost[arc]
            if new_ratio > best_ratio[node] or (
                new_ratio == best_ratio[node] and new_value > best_value[node] + slack
            ):
                best_ratio[node] = new_ratio
                best_value[node] = new_value
                policy[node] = arc
                improved = True
    node = ratio.argmax()
    for _ in range(len(policy)):  # far enough to be on the cycle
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
    """Fill in the ratio of the cycle that each node leads to, and the surplus gathered on the way there."""
    visitor = np.full(len(policy), -1)
    path = np.empty(len(policy), np.int64)
    for start in range(len(policy)):
        node = start
        length = 0
        while policy[node] >= 0 and visitor[node] < 0:
            visitor[node] = start
            path[length] = node
            length += 1
            node = head[policy[node]]
        if length and visitor[node] == start:  # the path has run into itself
            entry = np.argmax(path[:length] == node)
            # A cycle is always summed from its lowest node, so that its ratio is the same to the last bit.
            ring = np.roll(path[entry:length], -path[entry:length].argmin())
            path[entry:length] = np.roll(ring, -1)
            ratio[ring[0]] = gain[policy[ring]].sum() / cost[policy[ring]].sum()
            value[ring[0]] = 0.0
            length -= 1
        for node in path[:length][::-1]:
            arc = policy[node]
            ratio[node] = ratio[head[arc]]
            value[node] = value[head[arc]] + gain[arc] - ratio[node] * cost[arc]
