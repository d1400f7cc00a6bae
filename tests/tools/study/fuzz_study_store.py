"""Damage a store at random: `python tests/tools/study/fuzz_study_store.py [SECONDS] [SEED]`.

Each damaged file must give the undamaged scores or a ValueError. Not part of the test suite.
"""

import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from test_study import assert_same, run

PAGE = 4096


def damage(original, rng):
    data = bytearray(original)
    in_use = [place for place, byte in enumerate(data) if byte]
    for _ in range(rng.choice([1, 1, 2, 10])):
        place = min(rng.choice([rng.randrange(120), rng.choice(in_use)]), len(data) - 1)
        page, other = (PAGE * rng.randrange(len(original) // PAGE) for _ in range(2))
        match rng.choice(["bit", "bit", "bit", "bytes", "zero", "copy", "cut", "drop"]):
            case "bit":
                data[place] ^= 1 << rng.randrange(8)
            case "bytes":
                data[place : place + 8] = rng.randbytes(8)
            case "zero":
                data[page : page + PAGE] = bytes(PAGE)
            case "copy":
                data[page : page + PAGE] = original[other : other + PAGE]
            case "cut":
                del data[place + 1 :]
            case "drop":
                del data[place + 1 : place + rng.randrange(2, 100)]
    return data


def main(seconds=60, seed=0):
    rng, verdicts = random.Random(seed), Counter()
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "study.sqlite")
        expected, original = run(folder), store.read_bytes()
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            store.write_bytes(damage(original, rng))
            try:
                result = run(folder)
            except ValueError as error:
                if str(store) not in str(error):
                    raise
                verdicts["refused"] += 1
            else:
                assert_same(result, expected)
                verdicts["unharmed"] += 1
    print(dict(verdicts))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
