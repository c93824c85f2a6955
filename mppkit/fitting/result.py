"""What a fit returns."""

import io
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mppkit.common.atomic import replacing
from mppkit.errors import InputError, WriteError
from mppkit.fitting.envelope import envelope
from mppkit.fitting.pattern import Pattern
from mppkit.fitting.pseudolikelihood import Pseudolikelihood, spans
from mppkit.fitting.variance import covariance
from mppkit.fitting.weights import parameter
from mppkit.scene import Model, Scene
from mppkit.scene.modelfile import model_text

if TYPE_CHECKING:
    import pandas as pd

SIMULATIONS = 39  # a curve from the model leaves their range at a given distance 1 time in 20
Z_95 = 1.959964


class Fit:
    """A fitted model, and how sure its weights are. Standard errors are computed when first asked for.

    Attributes:
        model: the model with the fitted values, ready for `sample`.
        weights: the estimated energy per unit of each statistic, by its name in a trace.
        log_pseudolikelihood: the maximum. It compares models only on one pattern with one border.
        points_used: how many points lie at least `border` from the window's edge.
    """

    def __init__(
        self, model: Model, scene: Scene, pattern: Pattern, fitted: Pseudolikelihood, profile: list[dict]
    ) -> None:
        self.model, self.border, self.points_used = model, fitted.region.border, len(fitted.used)
        self.weights = {str(fitted.names[k]): float(fitted.weights[k]) for k in np.flatnonzero(fitted.free)}
        self.log_pseudolikelihood = fitted.value
        self._scene, self._pattern, self._fitted, self._profile = scene, pattern, fitted, profile

    @cached_property
    def covariance(self) -> "pd.DataFrame":
        """Of the weights, allowing for the dependence between the points."""
        import pandas as pd

        return pd.DataFrame(covariance(self._fitted), list(self.weights), list(self.weights))

    @cached_property
    def estimates(self) -> "pd.DataFrame":
        """For each weight: the term's parameter with its 95% interval, and the weight with its errors."""
        import pandas as pd

        fitted, rows = self._fitted, []
        errors = np.zeros(len(fitted.weights))
        errors[fitted.free] = np.sqrt(np.diag(self.covariance))
        for term, span in spans(fitted.scene):
            for k in np.flatnonzero(fitted.free[span]).tolist():
                rows.append(parameter(term, fitted.weights[span], k, Z_95 * errors[span][k], fitted.scene))
        table = pd.DataFrame(rows, list(self.weights))
        return table.assign(weight=self.weights, std_error=errors[fitted.free], quadrature_error=fitted.error)

    @property
    def profile(self) -> "pd.DataFrame":
        """The log pseudolikelihood at each value tried, or a note of why there is none."""
        import pandas as pd

        return pd.DataFrame(self._profile).rename(columns=lambda name: name.removeprefix("energy."))

    def envelope(self, simulations: int = SIMULATIONS, seed: int | None = 0) -> "pd.DataFrame":
        """The L function at distances `r`: `observed`, and the `low`, `mean` and `high` of simulations."""
        return envelope(self._scene, self._pattern.objects, self._fitted.region, simulations, seed)

    def plot(self, ax: Any = None, simulations: int = SIMULATIONS, seed: int | None = 0) -> Any:
        """Show L(r) - r against the fitted model's envelope on matplotlib axes, and return them."""
        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.subplots()[1]
        curves = self.envelope(simulations, seed)
        r, centred = curves["r"], curves.sub(curves["r"], axis=0)
        ax.fill_between(r, centred["low"], centred["high"], color="0.85", label=f"{simulations} simulations")
        ax.plot(r, centred["mean"], "--", color="tab:red", label="their mean")
        ax.plot(r, centred["observed"], color="black", label="observed")
        ax.axhline(0, color="0.5", linewidth=0.5)
        ax.set(xlabel="distance r", ylabel="L(r) - r", xlim=(0, r.max()))
        ax.legend(frameon=False, fontsize="small", ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
        return ax

    def save(self, path: str | Path, force: bool = False, plot: bool = False) -> None:
        """Write the model file, headed by the summary; with `plot`, also a PNG file of the same name."""
        files = destinations(Path(path), force, plot)
        text, picture = model_text(self.model), self._picture() if plot else None
        heading = "".join(f"# {line}".rstrip() + "\n" for line in str(self).splitlines())
        try:
            files[0].parent.mkdir(parents=True, exist_ok=True)
            if picture:
                with replacing(files[1]) as file:
                    file.write(picture)
            text._replace(text=heading + text.text).write(files[0])
        except OSError as error:
            raise WriteError(f"cannot write {path}: {error.strerror}") from None

    def _picture(self) -> bytes:
        from matplotlib.figure import Figure

        figure, file = Figure((9 if self._profile else 6, 4), layout="constrained"), io.BytesIO()
        axes = figure.subplots(1, 1 + bool(self._profile), squeeze=False)[0]
        self.plot(axes[0])
        if self._profile:
            table = self.profile
            plain = len(table.columns) == 3 and table.dtypes.iloc[0].kind in "if"
            axes[1].plot(table.iloc[:, 0] if plain else table.index + 1, table["log_pseudolikelihood"], ".-k")
            axes[1].set(xlabel=table.columns[0] if plain else "trial", ylabel="log pseudolikelihood")
        figure.savefig(file, format="png")
        return file.getvalue()

    def __repr__(self) -> str:
        fitted = self._fitted
        table = self.estimates.rename(columns={"low": "2.5%", "high": "97.5%"})
        held = fitted.names[~fitted.free & np.isfinite(fitted.weights)]
        lines = [
            f"Fitted to {self.points_used:,} of {len(self._pattern.objects):,} points "
            f"(border {self.border:g}); log pseudolikelihood {self.log_pseudolikelihood:.2f}.",
            *self._pattern.notes,
            *self._profile_notes(),
            *([f"Not estimated: {', '.join(held)}."] if len(held) else []),
            table.drop(columns="quadrature_error").to_string(float_format="{:.5g}".format, na_rep="-"),
        ]
        return "\n".join(lines)

    def _profile_notes(self) -> list[str]:
        if not self._profile:
            return []
        table = self.profile
        values = table["log_pseudolikelihood"]
        best = ", ".join(f"{name} = {table.at[values.idxmax(), name]}" for name in table.columns[:-2])
        failed = f"; {values.isna().sum()} had no finite estimate" if values.isna().any() else ""
        return [f"The best of {len(table)} profiled is {best}{failed}."]


def destinations(path: Path, force: bool, plot: bool) -> list[Path]:
    """The files that saving to `path` writes, if it may."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{path}: the fitted model's name should end in .yaml")
    files = [path, path.with_suffix(".png")][: 1 + plot]
    for file in files:
        if file.is_dir() or (file.exists() and not force):
            raise InputError(f"{file} exists; choose another name" + ", or use --force" * file.is_file())
    return files
