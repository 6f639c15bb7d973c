"""Reading data as people hold it."""

from .arrays import normalise_weights, real_array
from .events import Event, Interval, Observed, OneOf, Union

__all__ = ["Event", "Interval", "Observed", "OneOf", "Union", "normalise_weights", "real_array"]
