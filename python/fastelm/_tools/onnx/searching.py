"""Finding values in stored lists, at a cost that hardly grows with the lists."""

import numpy as np

from fastelm._tools.onnx.graph import ML_DOMAIN, Tensor


def last_up_to(lists: Tensor, starts: np.ndarray, sizes: np.ndarray, x: Tensor) -> Tensor:
    """For each entry of x, (k, N), the place of the last in its row's list that is not above it.

    If there is none, it is the place of the list's first. The `lists` ascend and lie end to end,
    and their `starts` and `sizes` are (k, 1).
    """
    at = x.graph.node("Expand", starts, x.op("Shape", dtype=np.int64), dtype=np.int64)
    while (half := sizes // 2).any():
        at = at + (lists.op("Gather", at + half) <= x).cast(np.int64) * half
        sizes = sizes - half
    return at


def place_among(keys: np.ndarray, x: Tensor, otherwise: int) -> Tensor:
    """The place of each entry of x among distinct whole numbers, by a hash table."""
    return x.op(
        "LabelEncoder",
        dtype=np.int64,
        domain=ML_DOMAIN,
        keys_int64s=keys.tolist(),
        values_int64s=range(len(keys)),
        default_int64=otherwise,
    )
