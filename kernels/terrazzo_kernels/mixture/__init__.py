"""The sampler of the infinite mixture, and the summaries that are quadratic in genes."""
