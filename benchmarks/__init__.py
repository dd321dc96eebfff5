"""Whole processes, timed side by side. Run `uv run python -m benchmarks --help`."""
