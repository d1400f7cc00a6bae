"""Benchmarks: the asv suite, the side-by-side comparison, and the scripts behind the manual."""
