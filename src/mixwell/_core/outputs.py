"""What a scoring pass can write. The numbers match `Output` in types.pxd."""

POSTERIOR = 0  # S + (k,)
LOG_POSTERIOR = 1  # S + (k,)
LOG_DENSITY = 2  # S + (k,): each component's log density or log probability, unweighted
LOGPDF = 3  # nothing but `logpdf`; `out` is None
MODE = 4  # S, int64
DRAW = 5  # S, int64
EXPECTATION = 6  # S
LOWER_TAIL = 7  # S: P(X <= x), for one continuous column
UPPER_TAIL = 8  # S: P(X > x)

# What a fitting pass can gather. The numbers match `Gather`.
HARD = 0
SOFT = 1
LIKELIHOOD = 2
