"""Damage saved models at random: `python tests/model/fuzz_model_file.py [SECONDS] [SEED]`.

Half of the files get a valid checksum, so that the damage reaches the checks behind it. Loading
and using each must work or raise ValueError or MemoryError. Not part of the test suite.
"""

import json
import random
import sys
import tempfile
import time
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy

import fastelm
from fastelm._model.packing import packed
from fastelm._model.record import Record
from fastelm._model.storage import checksum, read_file

sys.path.append(str(Path(__file__).parents[1]))  # for the helpers that the tests share
from test_model_files import VERSION_1, answers

ODD_VALUES = [None, True, -1, 0, 1, 2**70, 1e308, 0.5, "", "auto", "l2", [], [1], {}, {"a": 1}]


def damage_bytes(original, rng):
    data = bytearray(original.read_bytes())
    place = rng.randrange(len(data))
    data[place : place + rng.choice([0, 1, 8, len(data)])] = rng.randbytes(rng.choice([0, 1, 8]))
    return data


def damage_field(holder, rng):
    key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    if isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.8:
        damage_field(holder[key], rng)
    elif rng.random() < 0.1:
        del holder[key]
    else:
        holder[key] = rng.choice(ODD_VALUES)


def damage_record(record, rng):
    if rng.random() < 0.6:
        damage_field(record.fields, rng)
    else:
        a = record.tensors[name := rng.choice(sorted(record.tensors))]
        changes = [a[:0], a[1:], a.T, a.ravel(), a[::-1], 0 * a, -a, 1e300 * a, a.astype("f4")]
        record.tensors[name] = np.ascontiguousarray(rng.choice(changes))
    return record


def damage_contents(original, rng):
    """A packed record is damaged before or after its packing."""
    with safetensors.safe_open(original, "numpy") as file:
        metadata = file.metadata()
    record = Record(json.loads(metadata["model"]), safetensors.numpy.load_file(original))
    steps = [partial(damage_record, rng=rng)]
    if record.has("packed"):
        record = read_file(original, lambda record: record)
        steps.insert(rng.random() < 0.7, packed)
    for step in steps:
        record = step(record)
    description = json.dumps(record.fields)
    metadata |= {"model": description, "crc32": checksum(description, record.tensors)}
    return safetensors.numpy.save(record.tensors, metadata)


def main(seconds=60, seed=0):
    rng, verdicts, originals = random.Random(seed), Counter(), sorted(VERSION_1.glob("*.elm"))
    X = np.array(json.loads((VERSION_1 / "expected.json").read_text())["X"])
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        path, deadline = Path(folder, "model.elm"), time.monotonic() + seconds
        y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
        auto = fastelm.AutoELMRegressor(effort=0.05, random_state=0).fit(X, y)
        fastelm.save(auto, packed_file := Path(folder, "auto.elm"))
        originals += [packed_file] * len(originals)
        while time.monotonic() < deadline:
            damage = rng.choice([damage_bytes, damage_contents])
            path.write_bytes(damage(rng.choice(originals), rng))
            try:
                results = answers(model := fastelm.load(path), X)
                if hasattr(model, "partial_fit"):
                    model.partial_fit(X, results["predict"]).predict(X)
                verdicts["usable"] += 1
            except (ValueError, MemoryError):
                verdicts["refused"] += 1
    print(dict(verdicts))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
