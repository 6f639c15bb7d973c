from contextvars import ContextVar
from threading import Event

cancellation: ContextVar[Event | None]
