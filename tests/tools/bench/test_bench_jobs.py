"""The jobs that `fastelm bench` and asv time: their checks can fail, and their sizes grow."""

import ast
import math
from pathlib import Path

import numpy as np
import pytest

import fastelm
from fastelm._tools.bench import plan
from fastelm._tools.bench.jobs import arrays, job, models, sweeps
from fastelm._tools.bench.jobs.job import WELL

SMALL = [
    (arrays.activate, ("gelu", 100)),
    (arrays.hidden, (20, 5, 10, "float32")),
    (arrays.pinv, (100, 20, "smooth")),
    (arrays.solve, (100, 20, "kinked")),
    (arrays.ridge, (100, 20)),
    (arrays.evidence, (100, 20)),
    (models.fit, (2500, 20)),
    (models.predict, (2500, 20)),
    (models.row_by_row, (5, 20)),
    (models.readout, (200, 20)),
    (models.kernel_elm, (150,)),
    (models.auto_elm, (300, 10)),
    (sweeps.sweep, (1000, 40, WELL)),
    (sweeps.sweep, (1000, 40, WELL, sweeps.PENALTIES)),
    (sweeps.cv_path, (200, 40, WELL)),
]
NAMES = [make.__name__ for make, _ in SMALL]


def test_every_kind_of_job_is_tried_here():
    assert {make for make, _ in plan.on_one_thread()} == {make for make, _ in SMALL}


@pytest.mark.parametrize(("make", "arguments"), SMALL, ids=NAMES)
def test_a_job_passes_its_check_and_fails_it_on_other_data(make, arguments, monkeypatch):
    right = make(*arguments)
    expected = right.peer.call()
    for threads in 1, 2:
        assert right.check(right.ours(threads), expected) <= right.peer.tolerance

    draw, friedman = np.random.default_rng, models.make_friedman1
    monkeypatch.setattr(np.random, "default_rng", lambda seed=None: draw(99))
    monkeypatch.setattr(
        models, "make_friedman1", lambda *a, **k: friedman(*a, noise=8, random_state=0)
    )
    with pytest.raises(ValueError, match=f"{right.name} gave a wrong answer"):
        right.check(make(*arguments).ours(1), expected)


def test_nan_is_a_wrong_answer():
    with pytest.raises(ValueError, match="wrong answer"):
        arrays.activate("relu", 3).check(np.array([1, np.nan, 1]), np.ones(3))


def test_the_kinds_of_hidden_matrix_are_what_they_are_called():
    spectra = {kind: np.linalg.svdvals(job.least_squares(2500, 500, kind)[0]) for kind in job.KINDS}
    weakest = {kind: values[-1] / values[0] for kind, values in spectra.items()}
    assert weakest[WELL] > 1e-3 > 1e-6 > weakest["smooth"] > 1e-13 > weakest["kinked"]


@pytest.mark.parametrize("width", [40, 300, 1200, 1700, 3000, 5000])
def test_the_sampled_refits_stand_for_the_whole_loop(width):
    widths = np.array(sweeps.widths_up_to(width))
    sampled = widths[sweeps._SAMPLED]
    assert widths[-1] == width
    assert len(sampled) * sweeps._CALLS_NEEDED == len(widths) * sweeps.N_FOLDS
    assert 0.95 < (sampled**2).mean() / (widths**2).mean() <= 1


@pytest.mark.parametrize(
    ("cores", "counts"), [(1, [1]), (2, [1, 2]), (6, [1, 2, 4, 6]), (64, [1, 2, 4, 8, 16, 32, 64])]
)
def test_the_threads_double_up_to_the_cores(cores, counts):
    assert plan.doubling_up_to(cores) == counts


def test_the_work_grows_with_the_threads():
    def work(make, arguments):
        sizes = [each for each in arguments if isinstance(each, int)]
        forms_gram = make in (sweeps.sweep, arrays.pinv, arrays.solve, models.fit)
        return math.prod(sizes) * (sizes[-1] if forms_gram else 1)

    assert set(plan.on_all_threads(2)) == set(plan.on_all_threads(4)) <= set(plan.on_one_thread())
    for few, many in zip(plan.on_all_threads(4), plan.on_all_threads(64), strict=True):
        assert work(*many) / work(*few) == pytest.approx(16, rel=0.1)


def test_what_asv_takes_from_the_checkout_needs_only_public_names():
    for path in [Path(plan.__file__), *Path(job.__file__).parent.glob("*.py")]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            match node:
                case ast.ImportFrom(module) if module.startswith("fastelm"):
                    assert module.startswith("fastelm._tools.bench.jobs")
                case ast.Attribute(ast.Name("fastelm"), name):
                    assert name in fastelm.__all__
