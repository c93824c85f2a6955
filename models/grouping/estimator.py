"""Iclust on plain arrays, in scikit-learn's manner."""

import inspect
from collections.abc import Callable
from typing import Any, Self

import numpy as np

import mppkit as mpp
from mppkit.models.grouping.routes import TupleFunction
from mppkit.models.grouping.similarity import Columns, Precomputed, Similarity, Spread
from mppkit.models.grouping.solver import PAPER_TEMPERATURE, IclustSolver

_SPELLING = {"clusters": "n_clusters", "end": "temperature", "chains": "n_init", "seed": "random_state"}


class Iclust:
    """Information-based clustering (Slonim et al., 2005) with the similarity of Bai et al.

    Args:
        order: how many rows the similarity compares at once.
        similarity: "spread" for the paper's equation 3, or 5 at order 2; "precomputed" if X is a matrix
            of pairwise similarities, whatever `order` says; or a symmetric function of `order` arrays of
            rows, each (M, features), that returns M similarities.
        anneal: False starts from random memberships at `temperature`, as the paper does.
        n_init: how many chains to run. The best is kept.

    Attributes:
        membership_: (N, n_clusters) P(C | i), the largest cluster first.
        labels_: each row's likeliest cluster.
        objective_: <s> - T I(C; i), in natural logarithms.
        error_: the error of s(C; i): its limit if interpolated, or a standard error if sampled.
        trace_: the solver's trace, a DataTree.
    """

    def __init__(
        self,
        n_clusters: int,
        order: int = 3,
        temperature: float = PAPER_TEMPERATURE,
        random_state: Any = None,
        *,
        similarity: str | Callable[..., np.ndarray] = "spread",
        anneal: bool = True,
        n_init: int = 1,
    ) -> None:
        self.n_clusters, self.order, self.temperature = n_clusters, order, temperature
        self.random_state, self.similarity, self.anneal, self.n_init = (
            random_state,
            similarity,
            anneal,
            n_init,
        )

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored."""
        rows = _checked(X)
        run = mpp.sample(self._model(rows), progress=False)
        self.membership_ = run.objects[[f"membership_{k}" for k in range(self.n_clusters)]].to_numpy(
            copy=True
        )
        self.labels_ = run.objects["cluster"].to_numpy(copy=True)
        last = {"chain": run.trace.attrs["result_chain"], "draw": -1}
        self.objective_ = run.trace["posterior"].objective.isel(last).item()
        self.error_ = run.trace["sample_stats"].error.isel(last).item()
        self.trace_, self.n_features_in_ = run.trace, rows.shape[1]
        if not run.complete:
            raise KeyboardInterrupt
        return self

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X).labels_

    def _model(self, rows: np.ndarray) -> mpp.Model:
        seed = self.random_state
        if isinstance(seed, np.random.RandomState | np.random.Generator):
            seed = int.from_bytes(seed.bytes(4), "little")
        start = {"x": np.zeros(len(rows)), "y": np.zeros(len(rows))}
        try:
            if self.similarity == "precomputed":
                term: Similarity = Precomputed(matrix=rows)
            elif self.similarity == "spread":
                features = {f"feature_{k}": column for k, column in enumerate(rows.T)}
                term, start = Spread(order=self.order, features=tuple(features)), start | features
            else:
                term = _own_term(self.similarity, rows, self.order)
            solver = IclustSolver(clusters=self.n_clusters, end=self.temperature, anneal=self.anneal)
            window = mpp.Window(x=(-1, 1), y=(-1, 1))
            return mpp.Model(
                window=window, energy=term, solver=solver, start=start, chains=self.n_init, seed=seed
            )
        except mpp.InputError as error:
            name, colon, message = str(error).partition(": ")
            raise mpp.InputError(f"{_SPELLING.get(name, name)}{colon}{message}") from None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params().keys():
            raise mpp.InputError(f"Iclust has no parameter '{min(unknown)}'")
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags  # only scikit-learn asks

        pairwise = self.similarity == "precomputed"
        return Tags("clusterer", TargetTags(required=False), input_tags=InputTags(pairwise=pairwise))

    def __repr__(self) -> str:
        return f"Iclust({', '.join(f'{name}={value!r}' for name, value in self.get_params().items())})"


def _checked(X: Any) -> np.ndarray:
    try:
        rows = np.asarray(X).astype(float, casting="unsafe" if not np.iscomplexobj(X) else "safe")
    except (TypeError, ValueError):
        raise mpp.InputError("X should be a dense array of real numbers") from None
    if rows.ndim != 2 or not rows.size:
        raise mpp.InputError(
            f"X should have a row for each element and a column for each feature, not {rows.shape}"
        )
    for row, column in np.argwhere(~np.isfinite(rows))[:1]:
        raise mpp.InputError(f"X holds NaN or infinity, first in row {row}, column {column}")
    return rows


def _own_term(similarity: Any, rows: np.ndarray, order: int) -> Similarity:
    if not callable(similarity):
        raise mpp.InputError(
            f"similarity should be 'spread', 'precomputed' or a function, not {similarity!r}"
        )

    class OwnSimilarity(Similarity):
        __module__ = "__main__"  # like a part from a script, which no model file can name

        def function(self, objects: Columns, scene: mpp.SceneView, order: int) -> TupleFunction:
            return lambda tuples: similarity(*rows[tuples])

    term = OwnSimilarity(order=order)
    try:
        inspect.signature(similarity).bind(*range(term.order))
    except TypeError:
        raise mpp.InputError(f"at order {order}, similarity should take {order} arguments") from None
    return term
