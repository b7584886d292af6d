"""A model's variables as the kernels hold them, and their translation to and from PyMC's values."""

import numpy as np
from numpy.random import Generator

from pymc_forest.errors import InputError
from pymc_forest.graphs.plans import Plan, ProductPlan
from pymc_forest.kernels.arrays import Floats, Splits
from pymc_forest.kernels.heap import STOP, empty_tree
from pymc_forest.kernels.hyper import LEAST_C, Hyper, spread_columns
from pymc_forest.kernels.prior import complete, make_prior

type Values = dict[str, np.ndarray]  # by role, on PyMC's transformed scales


class State:
    """Trees and their priors, all on the log scale, where a leaf never rounds to 0 or 1."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.shapes = plan, plan.shapes()
        self.forest = empty_tree(plan.trees, plan.nodes, classes=plan.classes)
        self.priors = make_prior(
            plan.stop, plan.given, plan.fixed, plan.feature, plan.column, plan.alpha
        )
        self.log_weight = np.full(plan.trees, -np.log(plan.trees))

    def read(self, values: Values) -> None:
        """Take PyMC's values."""
        split, plan = values["split"], self.plan
        if split.min() < 0 or split.max() > plan.features:
            raise InputError(f"A split's starting value must be from 0 to {plan.features}.")
        self.forest.split[:, : plan.branches] = np.where(split == plan.features, STOP, split)
        if plan.classes == 2:
            self.forest.leaf[..., 0] = -np.logaddexp(0, values["leaf"])
            self.forest.leaf[..., 1] = -np.logaddexp(0, -values["leaf"])
        else:
            self.forest.leaf[:] = _from_simplex(values["leaf"])
        if "weight" in self.shapes:
            self.log_weight[:] = _from_simplex(values["weight"])

    def condition_on(self, others: Values) -> None:
        """Take the untransformed values of the variables on which the trees' priors depend."""

    def splits(self) -> Splits:
        """Return the splits as the PyMC variable holds them."""
        split = self.forest.split[:, : self.plan.branches].reshape(self.shapes["split"])
        return np.where(split == STOP, np.int16(self.plan.features), split)

    def write(self) -> Values:
        """Return new arrays of PyMC's values."""
        leaf = self.forest.leaf if self.plan.is_forest else self.forest.leaf[0]
        values = {
            "split": self.splits(),
            "leaf": leaf[..., 1] - leaf[..., 0] if self.plan.classes == 2 else _to_simplex(leaf),
        }
        if "weight" in self.shapes:
            values["weight"] = _to_simplex(self.log_weight)
        return values

    def complete(self, rng: Generator) -> None:
        """Redraw the unused variables from their priors."""
        complete(rng, self.priors, self.forest)


class ProductState(State):
    """Also c and the columns' probabilities, on which the trees' priors depend."""

    def __init__(self, plan: ProductPlan) -> None:
        super().__init__(plan)
        columns = plan.open_columns()
        with np.errstate(divide="ignore"):
            self.hyper = Hyper(
                centre=float(np.log(plan.alpha[0])),
                spread=float(plan.concentration_spread),
                column_alpha=columns.alpha,
                log_column=np.log(columns.alpha / columns.alpha.sum()),
                column=columns.place,
                log_share=np.log(columns.share),
            )

    def read(self, values: Values) -> None:
        """Take PyMC's values."""
        super().read(values)
        log_column = _from_simplex(values["column_prob"]) if "column_prob" in values else 0.0
        self._set_priors(np.exp(values["concentration"]), log_column)

    def condition_on(self, others: Values) -> None:
        """Take the untransformed values of c and the columns' probabilities."""
        self._set_priors(others["concentration"], np.log(others.get("column_prob", 1.0)))

    def _set_priors(self, concentration: Floats, log_column: Floats | float) -> None:
        self.priors.alpha[:], self.hyper.log_column[:] = LEAST_C + concentration, log_column
        spread_columns(self.hyper, self.priors)

    def write(self) -> Values:
        """Return new arrays of PyMC's values."""
        values = super().write()
        values["concentration"] = np.array(np.log(self.priors.alpha[0] - LEAST_C))
        if "column_prob" in self.shapes:
            values["column_prob"] = _to_simplex(self.hyper.log_column)
        return values


def state_of(plan: Plan) -> State:
    """Return a blank state for a model."""
    return ProductState(plan) if isinstance(plan, ProductPlan) else State(plan)


def _to_simplex(log_p: Floats) -> Floats:
    """PyMC's simplex transform: centred logarithms, less the last."""
    centred: Floats = log_p[..., :-1] - log_p.mean(axis=-1, keepdims=True)
    return centred


def _from_simplex(value: Floats) -> Floats:
    centred = np.concatenate([value, -value.sum(axis=-1, keepdims=True)], axis=-1)
    log_p: Floats = centred - np.logaddexp.reduce(centred, axis=-1, keepdims=True)
    return log_p
