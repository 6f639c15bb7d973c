"""What becomes of the draws: relabelling, diagnostics, summaries and `Fit`."""
