import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from napari_topicseg.errors import Cancelled, TopicsegError
from napari_topicseg.features import dinov2_weights
from napari_topicseg.features.dinov2_weights import CONFIG, WEIGHTS, model_folder, pin
from napari_topicseg.runtime.job import Job

CONTENT = {CONFIG: b"{}", WEIGHTS: bytes(3_000_000)}


class Hub(BaseHTTPRequestHandler):
    """Serves the model `lab/model`, and holds its files back until the server's gate opens."""

    def do_HEAD(self):
        self.server.requests.append(self.path)
        name = self.path.rsplit("/", 1)[1]
        found = self.path.startswith("/lab/model/")
        self.send_response(200 if found else 404)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha256(CONTENT[name]).hexdigest())
        self.send_header("Content-Length", str(len(CONTENT[name]) if found else 0))
        self.end_headers()
        return CONTENT[name]

    def do_GET(self):
        content = self.do_HEAD()
        self.server.gate.wait()
        self.wfile.write(content)

    def log_message(self, *args):
        pass


@pytest.fixture
def constants(monkeypatch, tmp_path):
    pytest.importorskip("torch", reason="needs the deep extra")
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    return constants


@pytest.fixture
def hub(constants, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.gate = [], threading.Event()
        server.gate.set()
        template = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template + "{filename}")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.gate.set()
        server.shutdown()


def test_a_download_tells_its_progress_and_happens_once(hub):
    told = []
    folder = model_folder("lab/model", Job(on_progress=told.append))
    assert (folder / WEIGHTS).read_bytes() == CONTENT[WEIGHTS]
    assert told[-1] == ("Downloading DINOv2 (MB)", 3, 3)
    hub.requests.clear()
    assert model_folder("lab/model", Job()) == folder
    assert hub.requests == []


def test_a_hub_model_is_pinned_to_the_commit_that_was_fetched(hub):
    pinned = pin("lab/model")
    assert pinned == "lab/model@" + "a" * 40
    hub.requests.clear()
    model_folder("lab/model@" + "b" * 40, Job())
    assert all("/resolve/" + "b" * 40 in path for path in hub.requests) and hub.requests


def test_the_default_is_asked_for_at_its_revision(hub):
    with pytest.raises(TopicsegError, match=dinov2_weights.DEFAULT_REVISION):
        model_folder("facebook/dinov2-small", Job())
    assert dinov2_weights.DEFAULT_REVISION in hub.requests[0]


def test_other_weights_in_a_folder_are_refused_by_name(constants, tmp_path):
    for name in CONTENT:
        (tmp_path / name).write_text("first")
    pinned = pin(str(tmp_path))
    assert pinned == f"{tmp_path}@{hashlib.sha256(b'first').hexdigest()}"
    assert model_folder(pinned, Job()) == tmp_path
    (tmp_path / WEIGHTS).write_text("retrained")
    with pytest.raises(TopicsegError, match=r"model\.safetensors holds other weights"):
        model_folder(pinned, Job())


def test_a_stalled_download_can_be_cancelled_and_started_again(hub):
    hub.gate.clear()
    job = Job(on_progress=lambda progress: job.cancel())
    with pytest.raises(Cancelled):
        model_folder("lab/model", job)
    hub.gate.set()
    assert (model_folder("lab/model", Job()) / WEIGHTS).read_bytes() == CONTENT[WEIGHTS]


def test_an_unknown_model_is_named(hub):
    with pytest.raises(TopicsegError, match=r"lab/other could not be downloaded.*Check the name"):
        model_folder("lab/other", Job())


def test_with_no_network_the_message_offers_a_folder(constants, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(TopicsegError, match=r"save config\.json and model\.safetensors"):
        model_folder("lab/model", Job())


def test_a_wrong_folder_is_named(constants, tmp_path):
    (tmp_path / CONFIG).write_text("{}")
    with pytest.raises(TopicsegError, match=r"lacks model\.safetensors"):
        model_folder(str(tmp_path), Job())
    with pytest.raises(TopicsegError, match="neither a folder nor"):
        model_folder(str(tmp_path / "gone"), Job())


def test_without_the_extra_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(dinov2_weights, "find_spec", lambda name: name != "torch")
    with pytest.raises(TopicsegError, match=r'needs torch\..*pip install "\.\[deep\]"'):
        model_folder("lab/model", Job())
