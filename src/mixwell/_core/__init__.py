"""The compiled core: kernels, and the drivers that run them over arrays."""
