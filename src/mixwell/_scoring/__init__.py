"""The parts of scoring. `front.score` is the way in, for a Mixture and a Fit alike."""
