"""Sizes past which a call is refused before it allocates."""

MAX_COMPONENTS = 1_000_000  # of a Mixture
MAX_FITTED_COMPONENTS = 10_000
MAX_UNKNOWN_COMPONENTS = 500  # max_k of infer_k
MAX_COLUMNS = 100_000
MAX_COVARIANCE_COLUMNS = 2_048
MAX_LEVELS = 100_000  # of one categorical column
MAX_PARAMETERS = 10**8  # numbers in one mixture
MAX_STORED_NUMBERS = 10**9  # in the draws of one fit: 8 GB
MAX_CHAINS = 1_024
MAX_TOTAL_COUNT = 2**53  # past this, float64 cannot count by ones
MAX_THREADS = 256
