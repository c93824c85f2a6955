"""The rate of a Poisson prior, which needs no random walk if its own prior is a gamma distribution."""

from mppkit.engine.chain import Chain
from mppkit.inference.constant import PoissonConstant
from mppkit.parts import SceneView
from mppkit.parts.unknowns import Unknown
from mppkit.space.distributions import Exponential, Gamma
from mppkit.terms import Intensity, Term


def conjugate_rates(scene: SceneView) -> list[str]:
    """The parameters with a gamma prior that scale the intensity, and play no other part in the model."""
    model = scene.model
    if model.n is not None or model.count_bounds:
        return []
    parts = [model.object, *model.energy, *scene.priors.values()]
    names = []
    for term in model.energy:
        name = _scale_of(term)
        if name is None or type(scene.priors[name]) not in (Gamma, Exponential):
            continue
        if sum(name in part.parameter_priors() for part in parts) == 1:
            names.append(name)
    return names


def _scale_of(term: Term) -> str | None:
    """The name of the term's only parameter, if the term is an intensity in proportion to it."""
    if not isinstance(term, Intensity) or type(term).coefficients is not Intensity.coefficients:
        return None
    given = term._unknown.get("expected" if term.expected else "beta")
    if type(given) is not Unknown or given.shape or len(term._unknown) > 1 or term.weight != 1:
        return None
    return given.text.removeprefix("$")


def conditional(prior: Gamma | Exponential, count: int, exposure: float) -> tuple[float, float]:
    """The shape and the rate of a gamma distribution, after `count` events."""
    if isinstance(prior, Exponential):
        return 1 + count, prior.lam + exposure
    return prior.alpha + count, prior.beta + exposure


def redraw_rate(chain: Chain, name: str, constant: PoissonConstant) -> None:
    """Draw a rate from its distribution given the count. Only a weight changes, so nothing goes stale."""
    program = chain.program
    values = chain.values
    prior = program.instances.of(chain.scene.priors[name], values)
    exposure = constant.log_constant(program.setting) / values[name]  # that constant is the mean count
    shape, rate = conditional(prior, chain.storage.state.move.n, exposure)
    program.adopt(program.setting_for({**values, name: Gamma.draw(chain.random, shape, rate)}))
