"""What eight penalties cost the path against one: the table in docs/sweep.md."""

import timeit
from functools import partial

import numpy as np

import fastelm
from fastelm._backend.path import held_out_outputs

SHAPES = [(800, 3000), (3000, 1000), (10_000, 500), (50_000, 300)]


def main() -> None:
    print("| rows | largest width | one penalty | eight | ratio |\n|--:|--:|--:|--:|--:|")
    for n_rows, width in SHAPES:
        X = np.random.default_rng(0).normal(size=(n_rows, 50))
        H = fastelm.hidden(X, *fastelm.random_layer(50, width, 0), "mish")
        T = np.eye(3)[np.digitize(X[:, 0], [-0.5, 0.5])]
        sizes, fold_ids = np.arange(1, 21) * width // 20, np.arange(n_rows) % 10
        path = partial(held_out_outputs, H, T, sizes.tolist(), fold_ids, n_threads=2)
        one, eight = (
            min(timeit.repeat(partial(path, alphas), number=1, repeat=2))
            for alphas in ([1.0], np.logspace(-4, 3, 8).tolist())
        )
        print(f"| {n_rows:,} | {width:,} | {one:.2f} s | {eight:.2f} s | {eight / one:.1f} |")


if __name__ == "__main__":
    main()
