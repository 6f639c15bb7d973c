"""The posterior over the number of components."""
