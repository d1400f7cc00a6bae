"""`fastelm bench` from end to end, on small jobs. No test depends on how long anything takes."""

import json
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info

import fastelm
from fastelm._tools.bench import measure, plan, timing
from fastelm._tools.bench.jobs import arrays, sweeps

JOBS = [(sweeps.sweep, (200, 40, "well conditioned")), (arrays.hidden, (50, 10, 20))]


@pytest.fixture(autouse=True)
def small_jobs(monkeypatch):
    monkeypatch.setattr(plan, "on_one_thread", lambda: JOBS)
    monkeypatch.setattr(plan, "on_all_threads", lambda _: JOBS[1:])
    monkeypatch.setattr(plan, "peak_order", lambda _: 30)
    monkeypatch.setattr(timing, "_SPINNING", 0)
    monkeypatch.setattr(measure, "_MOST_RETIMING", 0.01)
    for budget in "_OURS", "_RIVALS", "_PEAK":
        monkeypatch.setattr(measure, budget, timing.Budget(0, 2, 0))


@pytest.fixture
def saved(command):
    command("bench --threads 1 --out old.json")
    return json.loads(Path("old.json").read_text())


def write(run, factor=1e9, encoding="utf-8"):
    """With a factor on the times that no noise could match."""
    timings = [each | {"seconds": [factor * t for t in each["seconds"]]} for each in run["timings"]]
    Path("old.json").write_text(json.dumps(run | {"timings": timings}), encoding)


def test_the_tables_and_the_block_to_paste(command):
    tables, _, block = command("bench --threads 2").out.partition("To paste into a report:")
    for words in "loop of pinv", "200 x 40", "of peak", "floor", "on 2: speed-up", "BLAS's dgemm":
        assert words in tables
    build = fastelm.build_info()
    for words in "processor", build["blas"], build["instruction_set"], build["version"], "numpy":
        assert words in block


def test_json_is_what_is_saved(command):
    printed = json.loads(command("bench --threads 3,2,3 --json --out run.json").out)
    assert printed == json.loads(Path("run.json").read_text())
    assert [(each["job"], each["threads"], bool(each["speed"])) for each in printed["timings"]] == [
        ("sweep, well conditioned", 1, True),
        *[("hidden", 1, True), ("hidden", 3, True), ("hidden", 2, False)],
    ]


def test_the_threads_come_from_the_machine(command, monkeypatch):
    monkeypatch.setattr("fastelm._runtime.resources._default_threads", lambda: 3)
    assert list(json.loads(command("bench --json").out)["peak"]) == ["1", "2", "3"]
    assert "4 threads will share" in command("bench --threads 4").err


def test_a_comparison_takes_the_earlier_threads_and_tells_of_a_slower_blas(command, saved):
    write(saved | {"peak": {"1": 1e20}})
    out = command("bench --compare old.json").out
    assert "On more threads" not in out
    assert "peak fell by 100%" in out


def test_work_that_grew_has_its_peer_only_on_the_most_threads(command, monkeypatch):
    monkeypatch.setattr(plan, "on_all_threads", lambda _: [(arrays.hidden, (77, 10, 20))])
    one, more = command("bench --threads 2").out.split("On more threads")
    assert "77 x 10 x 20" not in one
    assert "77 x 10 x 20" in more


def test_too_little_memory_is_refused(command, monkeypatch):
    monkeypatch.setattr("fastelm._runtime.resources.available_memory", lambda: 10**9)
    assert "lower --threads" in command("bench --threads 64", status=1).err


def test_the_threads_of_blas_are_restored(command):
    before = threadpool_info()
    command("bench --threads 2")
    assert all(each in threadpool_info() for each in before)


def test_a_slowdown_exits_with_1_and_the_run_is_still_saved(command, saved):
    write(saved, 1e-9)
    done = command("bench --threads 1,2 --compare old.json --out new.json", status=1)
    assert "2 are slower" in done.out
    assert "1 more are in only one of the runs" in done.out
    assert "differ" not in done.out
    assert "Slower than in old.json: sweep, well conditioned; hidden." in done.err
    assert json.loads(Path("new.json").read_text())["timings"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_gain_passes_however_the_shell_saved_the_file(command, saved, encoding):
    write(saved, encoding=encoding)
    compared = json.loads(command("bench --threads 1 --compare old.json --json").out)["compared"]
    assert [each["verdict"] for each in compared["changes"]] == ["faster"] * 2


def test_another_machine_is_named_and_stays_text(command, saved):
    saved["machine"]["processor"] = "Z80\x1b[2J"
    saved["software"]["BLAS"] = saved["date"] = "mkl\x1b[2J"
    write(saved)
    out = command("bench --threads 1 --compare old.json").out
    assert "The machines differ, so fastelm may not be the cause: processor was Z80" in out
    assert "The software differs: BLAS was mkl" in out
    assert "\x1b" not in out


def test_a_run_with_nothing_in_common_is_no_pass(command, saved):
    write(saved | {"timings": [each | {"shape": [7]} for each in saved["timings"]]})
    assert "none of these jobs" in command("bench --threads 1 --compare old.json", status=1).err


def changed(**fields):
    return lambda run: json.dumps(run | fields)


def with_timing(**fields):
    return lambda run: json.dumps(run | {"timings": [run["timings"][0] | fields]})


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda run: "", "is not JSON"),
        (lambda run: json.dumps(run)[:-40], "cut short"),
        (lambda run: "a,b\n1,2\n", "is not JSON"),
        (lambda run: "[" * 100_000, "is not JSON"),
        (lambda run: "[1]", "not a run of fastelm bench"),
        (lambda run: '{"version": 2, "results": {}}', "not a run of fastelm bench"),
        (changed(version=2), "has format 2"),
        (lambda run: '{"format": "fastelm bench", "version": 1}', "lacks 'machine'"),
        (changed(timings=[]), "no timings"),
        (changed(peak={}), "its threads"),
        (changed(peak={"1": 1, "1000": 1}), "its threads"),
        (changed(timings=[3]), "damaged"),
        (changed(machine="mine"), "damaged"),
        (with_timing(seconds=[]), "needs some times"),
        (with_timing(loads=[1]), "a load for each"),
        (with_timing(threads=float("inf")), "damaged"),
        *[(with_timing(seconds=[t, t]), "positive number") for t in (0, -1, "1", None, 1e400)],
        (with_timing(seconds=[float("nan")] * 2), "positive number"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused_before_the_run(
    command, saved, monkeypatch, spoil, cause
):
    Path("old.json").write_text(spoil(saved))
    monkeypatch.setattr(measure, "measure", None)
    [line] = command("bench --compare old.json", status=1).err.splitlines()
    assert line.startswith("error: old.json ")
    assert cause in line


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ("--compare absent.json", 1, "No such file"),
        ("--out absent/run.json", 1, "No such file"),
        ("--compare old.json --out ./old.json", 1, "would destroy the input"),
        *[(f"--threads '{text}'", 2, "from 1 to 64") for text in ("0", "65", "two", "1.5", "")],
    ],
)
def test_wrong_options_cost_no_run(command, saved, monkeypatch, options, status, cause):
    monkeypatch.setattr(measure, "measure", None)
    assert cause in command(f"bench {options}", status=status).err
    assert json.loads(Path("old.json").read_text()) == saved


def test_a_wrong_answer_on_any_number_of_threads_ends_the_run(command, saved, monkeypatch):
    hidden = fastelm.hidden
    monkeypatch.setattr(
        fastelm, "hidden", lambda *a, n_threads: hidden(*a) * (1 + 1e-9 * (n_threads == 2))
    )
    done = command("bench --threads 2,3 --out old.json", status=1)
    assert "hidden gave a wrong answer" in done.err
    assert json.loads(Path("old.json").read_text()) == saved
