"""Commands, run as `python -m benchmarks.NAME`. docs/figures.md gives each with its results."""
