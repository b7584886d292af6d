"""Let ``pm.sample`` find the right step for each tree in a model. Importing this registers it."""

import warnings
from typing import Any

import pymc as pm
from pymc.distributions.transforms import _default_transform
from pymc.step_methods import STEP_METHODS
from pymc.step_methods.compound import BlockedStep, Competence, CompoundStep
from pytensor.tensor import TensorVariable

from pymc_forest.arguments import MAX_SWEEPS, whole_number
from pymc_forest.errors import SamplerWarning
from pymc_forest.graphs.building import Tensors
from pymc_forest.graphs.marks import Marked
from pymc_forest.graphs.plans import Plan
from pymc_forest.graphs.recognition import NotStandardError, find_likelihood, members
from pymc_forest.sampling.steps import ConjugateStep, SubtreeStep


class TreeSteps(BlockedStep):  # type: ignore[misc]
    """Claims every tree's variables, and stands for the steps that suit them.

    PyMC asks about a variable without showing the model, so the choice waits until this is built.
    ``pm.sample(pymc_forest={"sweeps": 8})`` sets the work per draw.
    """

    name = "pymc_forest"

    @staticmethod
    def competence(var: TensorVariable, has_grad: bool) -> Competence:
        """Claim the variables that ``prior`` made."""
        return Competence.IDEAL if isinstance(var.owner.op, Marked) else Competence.INCOMPATIBLE

    def __new__(
        cls,
        vars: list[TensorVariable],
        *,
        model: pm.Model,
        sweeps: int | None = None,
        initial_point: dict[str, Any] | None = None,
        compile_kwargs: dict[str, Any] | None = None,
    ) -> Any:
        """Return one step, or several in a `CompoundStep`."""
        if sweeps is not None:
            sweeps = whole_number("sweeps", sweeps, 1, MAX_SWEEPS)
        options = {"model": model, "compile_kwargs": compile_kwargs or {}}
        steps, notices = [], []
        for member, variables in members(model).items():
            if model.rvs_to_values[variables.get("split", _any(variables))] not in vars:
                continue  # the user has chosen its samplers
            step, notice = _choose(member.plan, variables, vars, sweeps, options)
            steps += [step] if step else []
            notices += [f"The fast step cannot sample {member.name!r}: {notice}."] if notice else []
        if notices:
            warnings.warn(" ".join(notices), SamplerWarning, stacklevel=4)
        rest = [var for var in vars if not any(var in step.vars for step in steps)]
        options["initial_point"] = initial_point
        if discrete := [var for var in rest if var.dtype == "int16"]:
            steps.append(pm.CategoricalGibbsMetropolis(discrete, **options))
        if continuous := [var for var in rest if var.dtype != "int16"]:
            steps.append(pm.NUTS(continuous, **options))
        return steps[0] if len(steps) == 1 else CompoundStep(steps)


def _any(variables: Tensors) -> TensorVariable:
    return next(iter(variables.values()))


def _choose(
    plan: Plan, variables: Tensors, ours: list[Any], sweeps: int | None, options: dict[str, Any]
) -> tuple[BlockedStep | None, str | None]:
    """Return a tree's step, or None for PyMC's own; and why, if it is not the fast one."""
    model = options["model"]
    values = {role: model.rvs_to_values[rv] for role, rv in variables.items()}
    for role in plan.axes():
        rv = variables.get(role)
        if (
            rv is None
            or values[role] not in ours
            or type(model.rvs_to_transforms[rv]) is not type(_default_transform(rv.owner.op, rv))
        ):
            return None, (
                f"its {role} variable is fixed, transformed or sampled by other means. "
                "PyMC's own samplers take over, and mix poorly on trees"
            )
    options = {**options, "plan": plan, "variables": variables, "sweeps": sweeps}
    try:
        likelihood = find_likelihood(model, plan, variables)
    except NotStandardError as reason:
        own = [values["split"], *(values[leaf.role] for leaf in plan.leaf_variables())]
        return SubtreeStep(own, **options), (
            f"{reason}. A slower step that judges subtrees by the model's own logp takes over"
        )
    return ConjugateStep(list(values.values()), likelihood=likelihood, **options), None


STEP_METHODS.insert(0, TreeSteps)  # first, to win the tie with the stock Categorical step
