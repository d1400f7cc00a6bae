"""Named datasets. Downloads come from a server on loopback, never from the publishers."""

import gzip
import io
import json
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastelm import load_dataset
from fastelm._tools.datasets import DATASETS, dataset_table

UCI = "/ml/machine-learning-databases"


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path)
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault == "hang up":
            return
        self.send_response(fault if isinstance(fault, int) else 404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body[:100] if fault == "cut short" else body or b"")

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.files, server.requests, server.faults = {}, [], []
        monkeypatch.setattr("fastelm._tools.datasets.download._PAUSES_SECONDS", (0, 0, 0))
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("FASTELM_UCI_URL", server.url)
        monkeypatch.setenv("FASTELM_OPENML_URL", server.url)
        monkeypatch.setenv("FASTELM_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("FASTELM_DATA", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def made_up(name):
    """Rows with the shape and the class counts of a dataset."""
    y = np.repeat(list(DATASETS[name].classes), list(DATASETS[name].classes.values()))
    return np.random.default_rng(0).integers(0, 9, (len(y), len(DATASETS[name].features))), y


def as_csv(*blocks):
    rows = np.column_stack([np.asarray(block).astype(str) for block in blocks])
    return "".join(",".join(row) + "\n" for row in rows.tolist()).encode()


def assert_same(found, expected):
    assert_array_equal(found[0], expected[0])
    assert found[0].dtype == np.float64
    assert found[1].tolist() == expected[1].tolist()


def test_a_download_happens_once_and_a_damaged_copy_is_replaced(server, tmp_path):
    expected = made_up("fertility")
    server.files[f"{UCI}/00244/fertility_Diagnosis.txt"] = as_csv(*expected)
    assert_same(load_dataset("fertility"), expected)
    assert_same(load_dataset("Fertility"), expected)
    assert len(server.requests) == 1

    (tmp_path / "cache" / "fertility.download").write_bytes(as_csv(*expected)[:200])
    with pytest.warns(UserWarning, match="fetching fertility again"):
        assert_same(load_dataset("fertility"), expected)


def test_passing_failures_are_tried_again(server):
    expected = made_up("fertility")
    server.files[f"{UCI}/00244/fertility_Diagnosis.txt"] = as_csv(*expected)
    server.faults = [503, "hang up", "cut short"]
    assert_same(load_dataset("fertility"), expected)
    assert len(server.requests) == 4


@pytest.mark.parametrize(("status", "attempts"), [(404, 1), (412, 1), (429, 4), (502, 4)])
def test_a_lasting_failure_is_given_up(server, status, attempts):
    server.faults = [status] * 9
    with pytest.raises(ConnectionError, match="could not download pima"):
        load_dataset("pima")
    assert len(server.requests) == attempts


def test_a_zip_with_the_label_first(server):
    X, y = made_up("forest_types")
    header = ",".join(["class", *DATASETS["forest_types"].features]).encode()
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("testing.csv", header + b"\n" + as_csv(np.char.add(y, " "), X))
    server.files[f"{UCI}/00333/ForestTypes.zip"] = archive.getvalue()
    assert_same(load_dataset("forest_types"), (X, y))


def test_openml_loses_its_id_column_and_gets_our_labels(server):
    X, y = made_up("pima")
    header = "@relation r\n" + "".join(f"@attribute a{i} real\n" for i in range(9))
    header += "@attribute class {tested_negative,tested_positive}\n@data\n"
    labels = np.array(["tested_negative", "tested_positive"])[y]
    server.files["/37.arff"] = header.encode() + as_csv(np.arange(len(y)), X, labels)
    description = {"data_set_description": {"url": f"{server.url}/37.arff"}}
    server.files["/api/v1/json/data/37"] = json.dumps(description).encode()
    assert_same(load_dataset("pima"), (X, y))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.partition(b"\n")[2], "99 x 9"),
        (lambda data: data.replace(b"N", b"O", 1), "class counts"),
        (lambda data: b"<html>Moved</html>", "web page"),
    ],
)
def test_a_wrong_download_is_refused_and_not_kept(server, tmp_path, change, message):
    server.files[f"{UCI}/00244/fertility_Diagnosis.txt"] = change(as_csv(*made_up("fertility")))
    with pytest.raises(ConnectionError, match=message):
        load_dataset("fertility")
    assert not list(tmp_path.glob("cache/*"))


def test_offline_the_message_says_which_file_to_put_where(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        monkeypatch.setenv("FASTELM_UCI_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(ConnectionError, match=r"sonar\.csv\.gz.*FASTELM_DATA.*sonar\.download"):
            load_dataset("sonar")


def test_the_folder_comes_first_and_an_altered_copy_is_reported(server, monkeypatch, tmp_path):
    (tmp_path / "iris.csv.gz").write_bytes(gzip.compress(b"a,target\n1.5,x\n2.5,y\n"))
    monkeypatch.setenv("FASTELM_DATA", str(tmp_path))
    with pytest.warns(UserWarning, match="not the published iris"):
        assert load_dataset("iris")[1].tolist() == ["x", "y"]
    assert not server.requests


def test_scikit_learns_copies_get_the_publishers_rows_and_labels(server):
    X, y = load_dataset("breast_cancer")
    assert (X.shape, y[0], (y == "M").sum()) == ((569, 30), "M", 212)
    X, y = load_dataset("iris")
    assert (X[37].tolist(), y[-1]) == ([4.9, 3.1, 1.5, 0.1], "Iris-virginica")
    assert not server.requests


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(ValueError, match="did you mean ionosphere"):
        load_dataset("ionosfere")


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("iris", None),
        ("breast_cancer", None),
        ("australian", "australian.dat"),
        ("fertility", "fertility_Diagnosis.txt"),
        ("sonar", "sonar.all-data"),
        ("wine_red", "winequality-red.csv"),
    ],
)
def test_every_source_gives_the_same_data(server, shared_data, monkeypatch, name, file):
    if file:
        server.files[f"/{DATASETS[name].uci}"] = (shared_data / "raw" / file).read_bytes()
    elsewhere = load_dataset(name)
    monkeypatch.setenv("FASTELM_DATA", str(shared_data))
    assert_same(elsewhere, load_dataset(name))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", DATASETS)
def test_the_catalogue_agrees_with_the_data(shared_data, monkeypatch, name):
    monkeypatch.setenv("FASTELM_DATA", str(shared_data))
    assert dataset_table(name).names == [*DATASETS[name].features, "target"]
