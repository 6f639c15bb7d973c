"""Scoring and fitting Dask arrays. It is imported only once the caller has passed one."""
