"""The asv suite.

It times the jobs of `fastelm bench`. Every commit must get the same jobs, and older ones have none,
so they come from this checkout, and the rest of fastelm from the commit that asv has installed.
"""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

_BENCH = Path(__file__).parents[2] / "python" / "fastelm" / "_tools" / "bench" / "__init__.py"
_SPEC = spec_from_file_location("fastelm._tools.bench", _BENCH)
sys.modules[_SPEC.name] = module_from_spec(_SPEC)
