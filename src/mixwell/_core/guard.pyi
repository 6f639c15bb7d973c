from .chain import Chain

class Guard:
    """A lock that refuses rather than waits. Use or replace `chain` only while holding it."""

    chain: Chain

    def __init__(self, chain: Chain, trials: int | None) -> None: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *details: object) -> None: ...
