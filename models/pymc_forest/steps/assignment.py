"""Let ``pm.sample`` find the right step for each tree in a model. Importing this registers it."""

import warnings
from typing import Any

import pymc as pm
from pymc.blocking import PointType
from pymc.step_methods import STEP_METHODS
from pymc.step_methods.compound import BlockedStep, Competence, CompoundStep
from pytensor.tensor import TensorVariable

from pymc_forest.arguments import MAX_SWEEPS, whole_number
from pymc_forest.errors import SamplerWarning
from pymc_forest.graphs.building import Tensors
from pymc_forest.graphs.detaching import CutModel, detach
from pymc_forest.graphs.marks import Marked, Member
from pymc_forest.graphs.recognition import (
    NotStandardError,
    find_likelihood,
    members,
    require_intact,
)
from pymc_forest.steps.level_nuts import LevelNUTS
from pymc_forest.steps.term_step import TermStep
from pymc_forest.steps.tree_steps import FastStep, SubtreeStep


class TreeSteps(BlockedStep):  # type: ignore[misc]
    """Claims every tree's variables, and stands for the steps that suit them.

    PyMC asks about a variable without showing the model, so the choice waits until this is built.
    ``pm.sample(pymc_forest={"sweeps": 8})`` sets the work per draw.
    """

    name = "pymc_forest"

    @staticmethod
    def competence(var: TensorVariable, has_grad: bool) -> Competence:
        """Claim the variables that ``prior`` or ``term`` made."""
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
        point = initial_point or model.initial_point()
        steps, notices, detached = [], [], detach(model)
        for member, variables in members(model).items():
            role = "split" if "split" in variables else next(iter(variables))  # it may be fixed
            if model.rvs_to_values[variables[role]] not in vars:
                continue  # the user has chosen its samplers
            step, notice = _choose(
                member, variables, vars, detached, point, sweeps=sweeps, **options
            )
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


def _choose(
    member: Member,
    variables: Tensors,
    ours: list[Any],
    detached: CutModel,
    point: PointType,
    **options: Any,
) -> tuple[BlockedStep | None, str | None]:
    """Return a tree's step, or None for PyMC's own; and why, if it is not the fast one."""
    model, plan = options["model"], member.plan
    try:
        require_intact(model, plan, variables, ours)
    except NotStandardError as reason:
        return None, f"{reason}. PyMC's own samplers take over, and mix poorly on trees"
    values = {role: model.rvs_to_values[rv] for role, rv in variables.items()}
    every, options = list(values.values()), options | {"variables": variables}
    try:
        if member in detached.terms or member in detached.refusals:
            options_of_term = {"member": member, "detached": detached, "initial_point": point}
            return TermStep(every, **options_of_term, **options), None
        likelihood = find_likelihood(model, plan, variables)
        return FastStep(every, plan=plan, likelihood=likelihood, **options), None
    except NotStandardError as reason:
        own = [values["split"], *(values[leaf.role] for leaf in plan.leaf_variables())]
        return SubtreeStep(own, plan=plan, **options), (
            f"{reason}. A slower step that judges subtrees by the model's own logp takes over"
        )


class OtherSteps(pm.NUTS):  # type: ignore[misc]
    """Claims what NUTS would. It is NUTS, and in a model with terms it moves their levels too."""

    def __new__(cls, vars: list[TensorVariable], *, model: pm.Model, **options: Any) -> Any:
        """Return the step. One whose metric is given is left as PyMC has it."""
        detached = detach(model)
        if not detached.terms or {"potential", "scaling"} & options.keys():
            return pm.NUTS(vars, model=model, **options)
        options["initial_point"] = options.get("initial_point") or model.initial_point()
        options["compile_kwargs"] = options.get("compile_kwargs") or {}
        return LevelNUTS(vars, model=model, detached=detached, **options)


# Of equally competent steps the first wins. Ours tie with the stock Categorical step and NUTS.
STEP_METHODS.insert(0, TreeSteps)
STEP_METHODS.insert(STEP_METHODS.index(pm.NUTS), OtherSteps)
