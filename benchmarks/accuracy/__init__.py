"""The experiments behind the manual's tables of accuracy, which `__main__.py` lists."""
