from contextvars import ContextVar
from typing import Any

cancellation: ContextVar[Any]  # None, or something with the `is_set` of an Event
