"""The base of public objects that never change once they are built."""

from __future__ import annotations

from typing import Any, ClassVar, NoReturn, Self, TypeVar

import numpy as np

_FORMAT = 1

_Value = TypeVar("_Value")


def frozen(value: _Value) -> _Value:
    """Return an array as a read-only view, and anything else as it is."""
    if not isinstance(value, np.ndarray):
        return value
    view: Any = value.view()
    view.flags.writeable = False
    return view


class Immutable:
    """Refuses assignment, and pickles the attributes in `_stored` with a format number."""

    _stored: ClassVar[tuple[str, ...]]

    def _store(self, **attributes: Any) -> None:
        vars(self).update({name: frozen(value) for name, value in attributes.items()})

    @classmethod
    def _unchecked(cls, **attributes: Any) -> Self:
        instance = object.__new__(cls)
        instance._store(**attributes)
        return instance

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable: cannot set {name!r}")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable: cannot delete {name!r}")

    def __getstate__(self) -> dict[str, Any]:
        return {"format": _FORMAT} | {name: getattr(self, name) for name in self._stored}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.get("format") != _FORMAT:
            raise ValueError(
                f"this {type(self).__name__} was pickled in format {state.get('format')!r}, "
                f"but this version of mixwell reads format {_FORMAT}"
            )
        self._store(**{name: value for name, value in state.items() if name != "format"})


def spell(value: Any) -> str:
    """A value on one line of a repr, with long arrays cut short."""
    if not isinstance(value, np.ndarray):
        return repr(value)
    formatter: Any = {"float_kind": "{:.6g}".format}
    text = np.array2string(value, separator=", ", threshold=40, formatter=formatter)
    return " ".join(text.split())
