"""Changes in the number of clusters: where a cluster would split, and which two merge at least loss."""

import numpy as np

from mppkit.models.grouping.ascent import FLOOR, Partition, affinity

LANCZOS_STEPS = 6
PROBE = 1e-6  # the size of the finite difference


def instabilities(partition: Partition, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Give each cluster's critical temperature, below which it gains by splitting, and the direction.

    They are the leading eigenpair of the affinity's derivative in P(i | C), found for all clusters at once.
    """
    within = partition.membership / partition.membership.sum(axis=1, keepdims=True)
    basis = [np.ones_like(within)]
    images = []  # the derivative along each vector of the basis but the first
    vector = rng.normal(size=within.shape)
    for _ in range(LANCZOS_STEPS):
        for known in basis + basis:  # a second pass removes what rounding left
            vector = vector - _dot(within, vector, known) * known
        basis.append(vector / np.sqrt(_dot(within, vector, vector) + 1e-14))
        probed, _ = affinity(partition.terms, within * (1 + PROBE * basis[-1]))
        vector = (probed - partition.affinity) / PROBE
        images.append(vector - _dot(within, vector, basis[0]))
    values, vectors = np.linalg.eigh(np.einsum("aci,bci->cab", np.array(basis[1:]) * within, images))
    direction = np.einsum("ca,aci->ci", vectors[:, :, -1], images)
    return values[:, -1], direction / np.sqrt(_dot(within, direction, direction) + 1e-300)


def _dot(within: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (within * a * b).sum(axis=1, keepdims=True)


def split(partition: Partition, cluster: int, direction: np.ndarray) -> Partition:
    """Split a cluster along a direction. Its two halves become the last clusters."""
    halves = partition.log_membership[cluster] - np.logaddexp(0, np.outer([2, -2], direction))
    return partition.moved(np.vstack([np.delete(partition.log_membership, cluster, 0), halves]))


def merge(partition: Partition, spare_last_pair: bool = False) -> Partition:
    """Merge the two clusters whose union costs the objective least.

    With `spare_last_pair`, the two halves of a split that was just made are not merged with each other.
    """
    first, second = np.triu_indices(len(partition.share), 1)
    if spare_last_pair:
        first, second = first[:-1], second[:-1]
    # Only clusters that draw the same elements are worth a sweep.
    likeness = partition.affinity @ partition.membership.T / partition.membership.sum(axis=1)
    regret = partition.share * (np.diag(likeness) - likeness)
    likely = np.argsort(np.minimum(regret[first, second], regret[second, first]))[: len(partition.share)]
    first, second = first[likely], second[likely]
    logs = partition.log_membership
    unions = np.logaddexp(logs[first], logs[second])
    worth = _worth(partition, np.vstack([logs, unions]))
    best = np.argmax(worth[len(logs) :] - worth[first] - worth[second])
    return partition.moved(np.vstack([np.delete(logs, [first[best], second[best]], 0), unions[best]]))


def _worth(partition: Partition, logs: np.ndarray) -> np.ndarray:
    """Give what each row of log memberships, taken as a cluster, adds to the objective."""
    membership = np.exp(logs)
    share = membership.mean(axis=1)
    _, cohesions = affinity(partition.terms, membership / membership.sum(axis=1, keepdims=True))
    similarity = share * (np.array([weight for weight, _ in partition.terms]) @ cohesions)
    information = (membership * logs).mean(axis=1) - share * np.log(share)
    return similarity - partition.temperature * information


def padded(log_membership: np.ndarray, clusters: int) -> np.ndarray:
    """Sort the clusters, largest first, and add some until there are as many as were asked for.

    A cluster that was never needed is a vanishing copy of the largest: that keeps equation 4 defined
    and satisfied, and changes neither the objective nor a label.
    """
    ordered = log_membership[np.argsort(-np.exp(log_membership).sum(axis=1), kind="stable")]
    return np.vstack([ordered, np.tile(ordered[0] + FLOOR / 4, (clusters - len(ordered), 1))])
