"""Finding values in stored lists, at a cost that hardly grows with the lists."""

from collections.abc import Mapping, Sequence

import numpy as np

from fastelm._tools.onnx.graph import ML_DOMAIN, Tensor


class Lists:
    """Lists of numbers laid end to end. A place is an index into the whole."""

    def __init__(self, lists: Sequence[np.ndarray], beside: Tensor) -> None:
        self.sizes = np.array([[len(each)] for each in lists], np.int64)
        self.starts = np.cumsum(self.sizes, axis=0) - self.sizes
        self._whole = beside.graph.constant(np.concatenate(lists))

    def at(self, places: Tensor) -> Tensor:
        """GatherElements takes a quarter of the time that Gather does for single numbers."""
        found = self._whole.op("GatherElements", places.reshape(-1))
        return found.op("Reshape", places.shape())

    def last_up_to(self, x: Tensor) -> Tensor:
        """The place of the last entry that is not above x, or else of the first, by bisection.

        x has a row for each list, and the lists ascend.
        """
        places, sizes = x.graph.constant(self.starts).op("Expand", x.shape()), self.sizes
        while (half := sizes // 2).any():
            places = places + (self.at(places + half) <= x).cast(np.int64) * half
            sizes = sizes - half
        return places


def translated(x: Tensor, table: Mapping[str, int] | Mapping[int, int], otherwise: int) -> Tensor:
    """What a hash table gives for each text or whole number."""
    keys = {"keys_strings" if x.dtype == np.dtype(object) else "keys_int64s": list(table)}
    values = {"values_int64s": list(table.values()), "default_int64": otherwise}
    return x.op("LabelEncoder", dtype=np.int64, domain=ML_DOMAIN, **keys, **values)
