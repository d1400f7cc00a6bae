"""The examples of docs/studies.md, from code to figure."""

import re
from pathlib import Path

from matplotlib import pyplot

PAGE = Path(__file__).parents[3] / "docs" / "studies.md"


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)), names)
    pyplot.close("all")
    assert names["trial"].scores.shape == (37, 5, 5, 3, 10)
    assert names["trial"].summary().query("activation == 'snake'")["mean"].max() > 0.95
    assert names["svm"].shape == (30,)
    assert all(Path(name).stat().st_size > 1000 for name in ("widths.pdf", "surface.pdf"))
