"""Time and peak memory of reading and predicting a large table, beside pandas.read_csv.

    python -m benchmarks.reading [--rows 1000000] [--columns 50] [--folder DIR]

Each job runs in a process of its own. Reading is timed from the open file to the finished matrix;
a command is timed whole, with its imports. The files are made once and kept if --folder is given.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

READERS = {
    "pandas.read_csv": ("import pandas", "pandas.read_csv(path)"),
    "fastelm, to X and y": (
        "import pyarrow.compute, pyarrow.csv\n"  # as importing pandas does
        "from fastelm._tools.files import learn_columns, read_table",
        "learn_columns(read_table(path))",
    ),
}
TIMED = """
import sys, time
{}
path, start = sys.argv[1], time.perf_counter()
{}
print(time.perf_counter() - start)
"""
WRITE = """
import sys, numpy as np, pyarrow as pa, pyarrow.csv, pyarrow.parquet
folder, n, d = sys.argv[1], *map(int, sys.argv[2:])
X = np.random.default_rng(0).normal(size=(d, n)).round(6)
table = pa.table({f"x{j}": X[j] for j in range(d)} | {"y": (X[0] > 0).astype(int)})
for name, rows in ("all", n), ("quarter", n // 4), ("train", 1000), ("one", 1):
    pa.csv.write_csv(table[:rows], f"{folder}/{name}.csv")
    pa.parquet.write_table(table[:rows], f"{folder}/{name}.parquet")
"""


def run(*arguments: object) -> tuple[str, float, float]:
    """Run Python, and return its output, its seconds and its peak megabytes (Linux's unit)."""
    start = time.perf_counter()
    line = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{line} failed")
    return output, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=50)
    parser.add_argument("--folder", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.folder or Path(scratch)
        if not (folder / "one.parquet").exists():
            run("-c", WRITE, folder, given.rows, given.columns)
        model, out = Path(scratch) / "model.elm", Path(scratch) / "out.csv"
        plain = "--activation", "relu", "--sizes", 100
        run("-m", "fastelm", "fit", folder / "train.csv", *plain, "--out", model)

        print("| Job | Seconds | Peak MB |\n|---|--:|--:|")
        for name, code in READERS.items():
            runs = [run("-c", TIMED.format(*code), folder / "all.csv") for _ in range(2)]
            seconds = min(float(output) for output, _, _ in runs)
            print(f"| {name} | {seconds:.2f} | {runs[0][2]:,.0f} |", flush=True)
        for file in "one.csv", "quarter.csv", "all.csv", "quarter.parquet", "all.parquet":
            line = "-m", "fastelm", "predict", model, folder / file, "--out", out
            seconds, peak = min(run(*line)[1:] for _ in range(5 if file == "one.csv" else 1))
            print(f"| predict {file} | {seconds:.2f} | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
