"""The asv suite, which tracks speed, and the experiments behind the manual's tables of accuracy."""
