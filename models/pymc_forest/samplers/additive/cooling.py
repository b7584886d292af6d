"""How far a new chain softens its likelihood.

A likelihood may be very sharp from the start, as that of counts in the millions is, or become so
as the noise is found to be tiny. Splits on noise that cancel each other in the training rows would
then stay for good. So the first is divided by a *heat*, and the second gets a floor. Both fall
slowly.
"""

from dataclasses import dataclass

_SLACK = 10.0  # a likelihood may be so many times sharper than at the start, or than its errors
_RATE = 0.8  # at which the heat and the floor fall in a step
SWEEPS_WHILE_WARM = 8
WATCHED = 50  # steps without softening, before a new chain is known to need none


@dataclass
class Cooling:
    """The schedule of one chain."""

    watched: int  # so many more steps
    has_floor: bool = False
    heat: float = 1.0
    floor: float = 0.0  # of the variance
    is_warm: bool = False  # whether either has any effect

    def step(self, variance: float, misfit: float) -> None:
        """Take the rows' mean variance in the model, and their mean squared error in those."""
        if not self.floor:
            self.heat, self.floor = misfit / _SLACK, variance / _SLACK
        self.heat, self.floor = max(1.0, self.heat * _RATE), self.floor * _RATE
        self.is_warm = self.heat > 1 or (self.has_floor and self.floor > variance)
        self.watched -= not self.is_warm
