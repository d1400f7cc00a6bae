import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

BESIDE_CHECKOUT = Path(__file__).resolve().parents[2] / "shared" / "data"
DATA = Path(os.environ.get("FASTELM_DATA") or BESIDE_CHECKOUT)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of the papers' datasets, which the repository does not carry."""
    if not (DATA / "raw").is_dir():
        pytest.skip("needs the papers' datasets: set FASTELM_DATA to their folder")
    return DATA
