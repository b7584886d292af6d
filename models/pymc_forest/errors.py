"""The error and the warnings that the package raises."""


class InputError(ValueError):
    """A table, file or argument cannot be used. The message names the cause and the remedy."""


class DataWarning(UserWarning):
    """Part of a table was dropped, or was read by a rule that its owner should know of."""


class ConvergenceWarning(UserWarning):
    """A fit's predictions or intervals have not settled; or its column use, where that is shown."""


class SamplerWarning(UserWarning):
    """The fast step does not apply to your own PyMC model, so a slower one samples it."""
