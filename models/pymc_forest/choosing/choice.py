"""From the families that a target allows, to one of them with its noise, and the reason."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from typing import NamedTuple, cast

import numpy as np

from pymc_forest.choosing.judging import (
    counts_better,
    is_clearly_better,
    keeps_the_means,
    quietest,
)
from pymc_forest.choosing.support import COUNTS, Support, support_of
from pymc_forest.choosing.trial import Forecast, Trial
from pymc_forest.errors import InputError
from pymc_forest.families.catalogue import FAMILIES
from pymc_forest.families.gamma import GammaFamily
from pymc_forest.families.measures import Measure, Symmetric
from pymc_forest.families.negative_binomial import NegativeBinomial
from pymc_forest.families.normal import NormalFamily
from pymc_forest.families.numeric import Numeric
from pymc_forest.families.response import Response
from pymc_forest.families.student_t import StudentFamily
from pymc_forest.kernels.arrays import Floats

_UNDERDISPERSED = 0.7  # a variance, over the Poisson's
_MOST_SHARE = 1.5  # of the quietest rows' variance, for the floor
_MISSED = 1.5  # errors over outcomes, by their spreads: more than holding rows out can explain
_SKEWED = 0.25  # a Gamma's c²; under it, much of a trial's error may be the trial's own
_LONG_TAIL, _MOST_EXCESS = 1.5, 2.0  # variances, over that of the likeliest Gamma


class Choice(NamedTuple):
    """A family, and what the summary says of how it was chosen."""

    family: Numeric
    reason: str


def possible(values: Floats, able: Collection[str], exposed: bool) -> Support:
    """Return the families that suit some outcomes, of those that a model is ``able`` to take."""
    support = support_of(values)
    whole = COUNTS if values.min() >= 0 and not (values % 1).any() else ()
    for names in (support.families, whole):
        suited = [n for n in names if n in able and (FAMILIES[n].takes_exposure or not exposed)]
        if suited:
            return support._replace(families=tuple(suited))
    if values.min() < 0:
        raise InputError("An exposure is for counts and amounts, but this target can be negative.")
    raise InputError(
        "This target is not a count, so with an exposure it needs family='gamma' or "
        "'hurdle_gamma', which only a ProductForest() can take."
    )


def choose(trial: Trial, given: Numeric, support: Support | None, adds_up: bool) -> Choice:
    """Settle a family. Without a ``support`` the ``given`` one was named, and only noise is open.

    Any other keeps the exposure, limits and rounding of that. ``adds_up`` says that the model is a
    sum of trees; the leaves of other models each have a noise of their own.
    """
    names = support.families if support else (given.name,)
    families = [_as(name, given) for name in names]
    has_choice = len(names) > 1 or (adds_up and isinstance(families[0], Measure | NegativeBinomial))
    if has_choice and trial.is_possible:
        is_count, may_shape = bool(support and support.is_count), adds_up and bool(support)
        family, evidence, noise = _by_trial(trial, families, is_count, may_shape)
    else:
        # Where there is no telling, the count that may vary more is the safer.
        safer = families[1] if names[:2] == COUNTS else families[0]
        family, evidence, noise = _with(safer, varies=False), "", ""
    if not adds_up:
        family, noise = _with(family, least=quietest(trial.features, trial.response.values)), ""
    why = support and f"The family is {family.name}: the target {support.words}{evidence}."
    return Choice(family, " ".join(filter(None, [why, noise])))


def _as(name: str, given: Numeric) -> Numeric:
    kind = cast(type[Numeric], FAMILIES[name])
    held = issubclass(kind, Measure) and given.within != kind.support
    return kind((), given.exposure, given.within if held else None, given.noise)


def _with(family: Numeric, **changes: float) -> Numeric:
    return replace(family, noise=family.noise._replace(**changes))  # type: ignore[arg-type]


def _by_trial(
    trial: Trial, families: list[Numeric], is_count: bool, may_shape: bool
) -> tuple[Numeric, str, str]:
    """Keep the first family until another is clearly better. Word the evidence, and the noise.

    If it ``may_shape`` the noise, the last rival is a Normal with the profile of its own errors.
    """
    # Families that differ only in their noise are equal, so the noise is a key of its own.
    forecast = cache(lambda family, _: trial.forecast(family))

    def tried(family: Numeric, **changes: bool) -> Forecast:
        own = _with(family, **changes)
        return forecast(own, own.noise)

    def at_its_best(family: Numeric) -> Forecast:
        if isinstance(family, NegativeBinomial):
            usual, following = tried(family), tried(family, follows_mean=True)
            return following if counts_better(trial, following, usual) else usual
        if not isinstance(family, Measure):
            return tried(family)
        own = _as(NormalFamily.name, family) if isinstance(family, StudentFamily) else family
        reference, steady = tried(own, varies=False), tried(family, varies=False)
        if not keeps_the_means(trial, steady, reference):
            return reference._replace(family=_with(steady.family, has_tails=False))
        varying = tried(family, varies=True)
        if not keeps_the_means(trial, varying, reference):
            return steady
        # A Gamma's noise already follows its mean, so there constant noise is the usual case.
        is_wanted = isinstance(family, Symmetric) or is_clearly_better(trial, varying, steady)
        return varying if is_wanted else steady

    best, names = at_its_best(families[0]), [families[0].name]
    for family in families[1:]:
        if is_count and family.name not in COUNTS and not _is_underdispersed(trial, best):
            continue
        rival = at_its_best(family)
        names.append(family.name)
        # A Student's t that had to give up its tails is only the Normal again.
        if rival.family.noise.has_tails and is_clearly_better(trial, rival, best):
            best = rival
    if may_shape and NormalFamily.name in names and isinstance(best.family, Measure):
        normal = next(family for family in families if family.name == NormalFamily.name)
        rival, free = (
            trial.profiled(own) for own in (tried(normal, varies=False), at_its_best(normal))
        )
        # A profile already follows the mean, and varying noise would pull it towards the mode.
        rival = free if is_clearly_better(trial, free, rival) else rival
        if is_clearly_better(trial, rival, best) and keeps_the_means(trial, rival, best):
            best = rival
    for_tail = _floor_for_tail(best)
    family = _with(best.family, least=max(_floor(trial, best), for_tail))
    return family, _evidence(family.name, names), _noise_words(family, bool(for_tail))


def _is_underdispersed(trial: Trial, forecast: Forecast) -> bool:
    squares = (trial.response.values - forecast.mean) ** 2
    return bool(squares.sum() < _UNDERDISPERSED * forecast.mean.sum())


def _floor(trial: Trial, forecast: Forecast) -> float:
    """Return the least noise to allow: what the quietest rows' held-out errors could shrink to.

    Errors fall no faster than the root of the number of rows. A lower noise could only come from
    rows that are fitted exactly. Copies add no evidence but are counted, which more noise offsets.

    A trial's short chains can miss a quiet group by far more than its outcomes differ. The fit
    will do as well as the group's mean, so then the outcomes' own spread is taken.
    """
    rows = len(trial.response) / trial.copies if trial.copies > 1 else trial.problem.size
    share = min(len(trial.fitted[0]) / max(rows, 1), _MOST_SHARE)
    least = quietest(trial.features, forecast.errors)
    if isinstance(forecast.family, Symmetric):  # whose errors are in the outcomes' own units
        own = quietest(trial.features, trial.response.values)
        least = own if least > _MISSED * own else least
    return float(least * np.sqrt(share))


def _floor_for_tail(forecast: Forecast) -> float:
    """Return the least noise for amounts whose tail is longer than a Gamma's, or else 0.

    The likeliest shape then understates their variance, so the trees would chase single large
    amounts, and totals would look too certain. The shape that has their variance would misplace
    every quantile. So take a shape between the two.
    """
    if not isinstance(forecast.family, GammaFamily) or forecast.family.noise.varies:
        return 0.0
    errors = forecast.errors[~np.isnan(forecast.errors)]
    likeliest = GammaFamily().baseline(Response(1 + errors))[0]
    excess = np.mean(errors**2) / likeliest
    if likeliest < _SKEWED or excess < _LONG_TAIL:
        return 0.0
    return float(np.sqrt(likeliest * min(excess, _MOST_EXCESS) ** 0.5))


def _evidence(chosen: str, names: list[str]) -> str:
    if not (others := ", ".join(name for name in names if name != chosen)):
        return ""
    if chosen == names[0]:
        return f", and in a trial on held-out rows no other ({others}) did clearly better"
    return f", and in a trial on held-out rows it was preferred to the others ({others})"


def _noise_words(family: Numeric, has_long_tail: bool) -> str:
    if has_long_tail:
        return "Its shape is constant, and widened for a tail that is longer than a Gamma's."
    if family.noise.follows_mean:
        return "Its variance is in proportion to the mean, which predicted held-out rows better."
    if not isinstance(family, Measure):
        return ""
    if family.noise.profile:
        return "Its noise is far from Normal, so outcomes take the shape of the held-out errors."
    if not family.noise.has_tails:
        return "Its noise is held constant and nearly Normal, because long tails missed the means."
    if not isinstance(family, Symmetric):
        return f"Its shape {'varies from row to row' if family.noise.varies else 'is constant'}."
    held = "Its noise is held constant, because letting it vary missed the means."
    return "" if family.noise.varies else held
