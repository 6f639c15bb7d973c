"""The library's own exception and warning."""


class UndefinedPosteriorError(ValueError):
    """A row has no posterior: its density is 0, NaN, or infinite under several components."""


class ConvergenceWarning(UserWarning):
    """A fit ended before its result could be trusted."""


class OutsideDomain(ValueError):
    """Raised by the kernels with (row, column); callers turn it into a full message."""
