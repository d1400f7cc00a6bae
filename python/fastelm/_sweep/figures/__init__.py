"""Figures of sweeps and studies."""
