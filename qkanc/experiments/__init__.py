"""Many runs side by side: comparisons, sweeps, and the figures of the paper."""
