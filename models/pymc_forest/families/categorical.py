"""Classes. A leaf is Dirichlet, and its prior is a pseudo-count for each class.

The parameters are the classes' probabilities. Of two classes they are one number, the positive
class's probability, so that the leaf is Beta and the label Bernoulli.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from scipy.special import betaincinv, gammaln

from pymc_forest.arguments import number
from pymc_forest.errors import InputError
from pymc_forest.families.base import RARE, Conjugate, Estimate
from pymc_forest.families.predictive import Predictive
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.leaves.dirichlet import DirichletPrior, make_counts
from pymc_forest.messages import percent, places_for, plain, quote
from pymc_forest.variables import HIGHEST, LOWEST, Beta, Dirichlet, Variable

_LEAST_PSEUDO_COUNT = 0.02  # below this a leaf's draws of a rare class underflow
_CLASSES_NAMED, _MOST_PLACES = 10, 9


class CategoricalFamily(Conjugate):
    """An outcome that is one of some classes, the positive one last."""

    name, quantity, cells, dtype = "categorical", "probability", "labels", np.int64
    columns, bounded = ("class", "probability", "lower", "upper"), "the likeliest class"
    average, support, is_closed = "rate", (0, 1), True
    lacks: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("residuals", "rootogram"), "those are for numbers and counts. See plot('calibration')."
    ) | dict.fromkeys(
        ("quantiles", "exceedance", "drawn outcomes", "total"),
        "it predicts classes. Call predict_proba().",
    )

    @property
    def _two(self) -> bool:
        return len(self.classes) == 2

    @property
    def distribution(self) -> str:
        return "Bernoulli" if self._two else "Categorical"

    def arguments(self, parameters: Any) -> dict[str, Any]:
        return {"p": parameters}

    def outside(self, values: np.ndarray) -> tuple[Bools, str]:
        last = len(self.classes) - 1
        return ~np.isin(values, range(last + 1)), f"labels must be 0 to {last}"

    def same_outcomes(self, first: Response, second: Response) -> bool:
        """The classes may be spelled or ordered differently, as long as they pair off."""
        a, b = first.values, second.values
        return len(np.unique(a * (b.max() + 1) + b)) == len(np.unique(a)) == len(np.unique(b))

    def log_likelihood(self, parameters: Floats, values: np.ndarray) -> Floats:
        shown = self.expected(parameters)
        if self._two:
            return np.asarray(np.log(np.abs(1.0 - values - shown[..., 0])))
        return np.log(shown[..., np.arange(len(values)), values])

    def replicate(self, parameters: Floats, rng: Generator) -> np.ndarray:
        shown = self.expected(parameters)
        below = 1 - shown if self._two else shown[..., :-1].cumsum(axis=-1)
        return np.asarray((below <= rng.random((*below.shape[:-1], 1))).sum(axis=-1, dtype=np.int8))

    def compact(self, probabilities: Floats) -> Floats:
        """Return the parameters, given every class's probability."""
        return probabilities[..., 1] if self._two else probabilities

    @property
    def quantities(self) -> tuple[Any, ...]:
        return self.classes

    @property
    def shown(self) -> list[int]:
        return [1] if self._two else super().shown

    def expected(self, parameters: Floats) -> Floats:
        return (parameters[..., None] if self._two else parameters).clip(LOWEST, HIGHEST)

    def with_hidden(self, shown: Floats) -> Floats:
        return np.concatenate([1 - shown, shown], axis=-1) if self._two else shown

    def observed(self, values: np.ndarray) -> Floats:
        return np.asarray(values[..., None] == self.shown, float)

    def variance(self, parameters: Floats) -> Floats:
        return (p := self.expected(parameters)) * (1 - p)

    def labelled(self, quantities: Floats, axis: str) -> tuple[Floats, dict[str, Any]]:
        return quantities, {axis: self.classes}

    def baseline(self, response: Response) -> Floats:
        return self.compact(self.centre(response))

    def forecast(self, pooled: Predictive, values: np.ndarray) -> Floats:
        return self.with_hidden(pooled.mean()[0])

    def log_losses(self, forecast: Floats, values: np.ndarray) -> Floats:
        return np.asarray(-np.log(forecast[np.arange(len(values)), values].clip(LOWEST)))

    def scores(self, forecast: Floats, response: Response) -> dict[str, float]:
        """All but the log loss and accuracy are means of each shown class against the rest."""
        labels, weights = response.values, response.weights
        errors = forecast[:, self.shown] - self.observed(labels)
        both = [at for at in self.shown if 0 < np.sum(labels == at) < len(labels)]
        rankings = [_ranking(forecast[:, at], labels == at, weights) for at in both]
        auc, precision = np.mean(rankings or [(np.nan, np.nan)], axis=0)
        return {
            "log_loss": response.average(self.log_losses(forecast, labels)),
            "accuracy": response.average(forecast.argmax(axis=1) == labels),
            "auc": auc,
            "brier": response.average(errors**2).mean(),
            "average_precision": precision,
        }

    def bin_edges(self, means: Floats) -> Floats:
        """Tenths. For a rare class the first is cut again at 0.05, 0.02, 0.01 and so on."""
        tenths, rarest = np.linspace(0, 1, 11), means.mean(axis=0).min()
        small = np.outer(10.0 ** np.arange(-6, -1), [1, 2, 5]).ravel()
        return np.union1d(tenths, small[(small >= rarest / 10) & (rarest < RARE)])

    def bin_name(self, edges: Floats, at: int) -> str:
        return "–".join(f"{edge:.{places_for(edge or 1, 1) or 1}f}" for edge in edges[at : at + 2])

    def figures(self, mean: float, lower: float, upper: float) -> list[str]:
        """Show two digits of the mean's distance from 0 or 1. An end that rounds to one is that."""
        places = min(places_for(min(mean, 1 - mean) or 0.5, 2), _MOST_PLACES)
        rounded = (round(float(value), places) for value in (mean, lower, upper))
        return [f"{value:z.{places * (0 < value < 1)}f}" for value in rounded]

    def subject(self, target: str, quantity: int) -> str:
        return plain(f"{target} = {self.classes[quantity]}")

    def wording(self, target: str, quantity: int, *, capital: bool = False) -> str:
        return f"P({self.subject(target, quantity)})"

    def describe(self, target: str, response: Response) -> str:
        shares = [percent(share) for share in CategoricalFamily.centre(self, response)]
        names = [plain(label) for label in self.classes]
        if self._two:
            return f"The positive class is {plain(target)} = {names[1]} ({shares[1]} of rows)."
        listed = [f"{name} ({share})" for name, share in zip(names, shares, strict=True)]
        more = f" and {len(names) - _CLASSES_NAMED} more" * (len(names) > _CLASSES_NAMED)
        return f"The classes are {', '.join(listed[:_CLASSES_NAMED])}{more}."

    @property
    def prior_size(self) -> int:
        return len(self.classes)

    def leaf_variables(self, axes: dict[str, int], prior: Any) -> list[Variable]:
        if self._two:
            return [Beta("leaf", axes, lambda _: (prior[1], prior[0]))]
        axes = axes | {"class": len(self.classes)}
        return [Dirichlet("leaf", axes, lambda _: (prior,))]

    def centre(self, response: Response) -> Floats:
        return np.bincount(response.values, response.weights, len(self.classes)) / response.size

    def rarest_share(self, centre: Floats) -> float:
        return float(centre.min())

    def leaf_prior(self, centre: Floats, strength: float, given: Any) -> Floats:
        if given is None:
            return np.maximum(strength * centre, _LEAST_PSEUDO_COUNT)
        if not isinstance(given, Mapping):
            return np.full(len(self.classes), given)
        if absent := [label for at, label in enumerate(self.classes) if at not in given]:
            raise InputError(
                f"leaf_prior has no value for {quote(absent)}. Give one for every class."
            )
        return np.array([given[at] for at in range(len(self.classes))], float)

    def given_leaf(self, value: Any) -> Floats:
        if isinstance(value, Mapping):
            probabilities = np.array([value.get(at, 0.0) for at in range(len(self.classes))])
            return self.compact(probabilities / probabilities.sum())
        if not self._two:
            raise InputError(
                f"Leaf({value}) suits two classes, but there are {len(self.classes)}. "
                "Give a mapping from class to probability."
            )
        return np.array(number("A leaf's probability", value, 0, 1))

    def given_quantities(self, parameters: Floats) -> Floats:
        return self.with_hidden(np.asarray(parameters)[..., None]) if self._two else parameters

    def leaf_argument(self, quantities: Floats) -> Any:
        # Naming the classes keeps the meaning if another fit takes another class as positive.
        return dict(zip(self.classes, quantities.tolist(), strict=True))

    def can_rule_out(self, parameters: Floats) -> bool:
        return bool(np.isin(parameters, (0, 1)).any())

    def single_statistics(self, response: Response, prior: Floats) -> Floats:
        return np.asarray(response.values[:, None] == np.arange(len(self.classes)), float)

    def log_evidence(self, prior: Floats, statistics: Floats) -> Floats:
        rising = (gammaln(prior + statistics) - gammaln(prior)).sum(axis=-1)
        return np.asarray(rising - gammaln(prior.sum() + statistics.sum(-1)) + gammaln(prior.sum()))

    def leaf_estimate(self, prior: Floats, statistics: Floats, prob: float) -> Estimate:
        own = prior + statistics  # each class's probability is exactly Beta
        low, high = (betaincinv(own, own.sum() - own, 0.5 + side * prob / 2) for side in (-1, 1))
        return Estimate(own / own.sum(), low, high)

    def strata(self, response: Response) -> tuple[Ints, int]:
        return response.values, len(self.classes)

    def kernel_prior(self, prior: Floats) -> DirichletPrior:
        return DirichletPrior(prior)

    def kernel_leaves(self, data: Data, positions: Ints, response: Response, prior: Floats) -> Any:
        if data.weighted:
            return super().kernel_leaves(data, positions, response, prior)
        return make_counts(data, prior)


def _ranking(chance: Floats, happened: Bools, weights: Floats) -> tuple[Any, Any]:
    """Return the area under the ROC curve, and the average precision."""
    rank = np.unique(-chance, return_inverse=True)[1]
    hits, misses = (np.bincount(rank, weights * side) for side in (happened, ~happened))
    auc = misses @ (hits.cumsum() - hits / 2) / misses.sum()
    return auc / hits.sum(), hits @ (hits.cumsum() / (hits + misses).cumsum()) / hits.sum()
