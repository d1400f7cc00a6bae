import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import scipy.linalg  # noqa: F401 (loads SciPy's BLAS, for the controller to find)
from hypothesis import settings
from threadpoolctl import ThreadpoolController

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, and the tests that send it would never stop.
signal.signal(signal.SIGINT, signal.default_int_handler)

BESIDE_CHECKOUT = Path(__file__).resolve().parents[2] / "shared" / "data"
DATA = Path(os.environ.get("FASTELM_DATA") or BESIDE_CHECKOUT)


BLAS = ThreadpoolController().select(user_api="blas")
ABOUT_BLAS_THREADS = ("test_process.py", "test_sweep_threads.py")


@pytest.fixture(autouse=True)
def one_blas_thread(request):
    """The oracles' threaded BLAS is many times slower beside another test process."""
    if request.path.name in ABOUT_BLAS_THREADS:
        yield
        return
    with BLAS.limit(limits=1):
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The folder of the papers' datasets, which the repository does not carry."""
    if not (DATA / "raw").is_dir():
        pytest.skip("needs the papers' datasets: set FASTELM_DATA to their folder")
    return DATA


@pytest.fixture
def run_python():
    """Runs a script in a new interpreter, which must succeed in silence but for its own prints."""

    def run(script, **environment):
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(script)],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    return run
