isa: str
supported: tuple[str, ...]
compiler: str
