"""The side-by-side comparison of docs/performance.md: `python -m benchmarks.compare --help`."""
