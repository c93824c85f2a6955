"""Iclust on plain arrays, in scikit-learn's manner."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

import mppkit as mpp
from mppkit.models.grouping.routes import TupleFunction
from mppkit.models.grouping.similarity import Columns, Precomputed, Similarity, Spread
from mppkit.models.grouping.solver import PAPER_TEMPERATURE, IclustSolver

if TYPE_CHECKING:
    from sklearn.utils import Tags

# The estimator's names for the model's fields, for error messages.
_SPELLING = {"clusters": "n_clusters", "end": "temperature", "chains": "n_init", "seed": "random_state"}

RowSimilarity = Callable[..., np.ndarray]


class Iclust:
    """Information-based clustering of an array's rows (Slonim et al., 2005), as a scikit-learn estimator.

    It runs `IclustSolver`, by default with the similarity of Bai et al. Constant columns are ignored.
    Duplicate rows, and fewer rows than clusters, are allowed. scikit-learn need not be installed.

    Args:
        n_clusters: The most clusters to use.
        order: How many rows the similarity compares at once.
        temperature: The final temperature. The lower it is, the harder the clusters are.
        random_state: A seed, or a NumPy generator from which one is drawn.
        similarity: "spread" for the paper's equation 3, or 5 at order 2. "precomputed" if X is a matrix of
            pairwise similarities, whatever `order` says. Or a symmetric function of `order` arrays of rows,
            each of shape (M, features), that returns M similarities.
        anneal: If False, start from random memberships at `temperature`, as the paper does.
        n_init: How many chains to run. The best is kept.

    Attributes:
        membership_: Each row's probability of each cluster, of shape (N, n_clusters). The largest cluster
            comes first.
        labels_: Each row's likeliest cluster.
        objective_: <s> - T I(C; i), in natural logarithms.
        error_: The error of s(C; i): its limit if interpolated, or a standard error if sampled.
        trace_: The solver's trace, a DataTree.
        n_features_in_: The number of columns of X.

    Example:
        ```python
        X = np.random.default_rng(0).normal(size=(200, 2)) + np.repeat([[0], [6]], 100, axis=0)
        labels = Iclust(2, random_state=0).fit_predict(X)
        ```
    """

    def __init__(
        self,
        n_clusters: int,
        order: int = 3,
        temperature: float = PAPER_TEMPERATURE,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        *,
        similarity: str | RowSimilarity = "spread",
        anneal: bool = True,
        n_init: int = 1,
    ) -> None:
        self.n_clusters = n_clusters
        self.order = order
        self.temperature = temperature
        self.random_state = random_state
        self.similarity = similarity
        self.anneal = anneal
        self.n_init = n_init

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of X, which must be finite, and return this estimator. `y` is ignored."""
        rows = _checked(X)
        run = mpp.sample(self._model(rows), progress=False)
        memberships = [f"membership_{k}" for k in range(self.n_clusters)]
        self.membership_ = run.objects[memberships].to_numpy(copy=True)
        self.labels_ = run.objects["cluster"].to_numpy(copy=True)
        last = {"chain": run.trace.attrs["result_chain"], "draw": -1}
        self.objective_ = run.trace["posterior"].objective.isel(last).item()
        self.error_ = run.trace["sample_stats"].error.isel(last).item()
        self.trace_ = run.trace
        self.n_features_in_ = rows.shape[1]
        if not run.complete:
            raise KeyboardInterrupt
        return self

    def fit_predict(self, X: ArrayLike, y: object = None) -> np.ndarray:
        """Cluster the rows of X, and return each row's likeliest cluster. `y` is ignored."""
        return self.fit(X).labels_

    def _model(self, rows: np.ndarray) -> mpp.Model:
        """Make a model with an object for each row. Their positions mean nothing."""
        seed = self.random_state
        if isinstance(seed, np.random.RandomState | np.random.Generator):
            seed = int.from_bytes(seed.bytes(4), "little")
        start = {"x": np.zeros(len(rows)), "y": np.zeros(len(rows))}
        term: Similarity
        try:
            if self.similarity == "precomputed":
                term = Precomputed(matrix=rows)
            elif self.similarity == "spread":
                features = {f"feature_{k}": column for k, column in enumerate(rows.T)}
                start |= features
                term = Spread(order=self.order, features=tuple(features))
            elif callable(self.similarity):
                term = _own_term(self.similarity, rows, self.order)
            else:
                raise mpp.InputError(
                    f"similarity should be 'spread', 'precomputed' or a function, not {self.similarity!r}"
                )
            solver = IclustSolver(clusters=self.n_clusters, end=self.temperature, anneal=self.anneal)
            window = mpp.Window(x=(-1, 1), y=(-1, 1))
            return mpp.Model(
                window=window, energy=term, solver=solver, start=start, chains=self.n_init, seed=seed
            )
        except mpp.InputError as error:
            name, colon, message = str(error).partition(": ")
            raise mpp.InputError(f"{_SPELLING.get(name, name)}{colon}{message}") from None

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """Give the constructor's arguments by name, as scikit-learn asks. `deep` makes no difference."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: object) -> Self:
        """Change some of the constructor's arguments, and return this estimator."""
        if unknown := params.keys() - self.get_params().keys():
            raise mpp.InputError(f"Iclust has no parameter '{min(unknown)}'")
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.utils import InputTags, Tags, TargetTags  # only scikit-learn asks

        pairwise = self.similarity == "precomputed"
        return Tags("clusterer", TargetTags(required=False), input_tags=InputTags(pairwise=pairwise))

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"Iclust({arguments})"


def _checked(X: ArrayLike) -> np.ndarray:
    try:
        rows = np.asarray(X).astype(float, casting="safe" if np.iscomplexobj(X) else "unsafe")
    except (TypeError, ValueError):
        raise mpp.InputError("X should be a dense array of real numbers") from None
    if rows.ndim != 2 or not rows.size:
        raise mpp.InputError(
            f"X should have a row for each element and a column for each feature, not {rows.shape}"
        )
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise mpp.InputError(f"X holds NaN or infinity, first in row {row}, column {column}")
    return rows


def _own_term(similarity: RowSimilarity, rows: np.ndarray, order: int) -> Similarity:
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
