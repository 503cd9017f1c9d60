import numpy as np
import pytest
from skimage import data

torch = pytest.importorskip("torch", reason="needs the deep extra")
pytest.importorskip("transformers", reason="needs the test-deep extra")

# Imported before any test runs: it loads triton, which crashes once Mesa has loaded its own LLVM.
from transformers import Dinov2Config, Dinov2Model  # noqa: E402

from napari_topicseg.errors import TopicsegError  # noqa: E402
from napari_topicseg.features import dinov2  # noqa: E402
from napari_topicseg.features.dinov2_network import Network, listed_gpus  # noqa: E402
from napari_topicseg.features.dinov2_products import fastest_dtype, has_onednn  # noqa: E402
from napari_topicseg.features.dinov2_weights import CONFIG, WEIGHTS, model_folder  # noqa: E402
from napari_topicseg.runtime.job import Job  # noqa: E402

# More tokens than attention takes in one step.
PICTURE = data.coffee()[:350, :434].astype(np.float32) / 255


def reference_tokens(model, picture):
    scaled = (picture - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.inference_mode():
        states = model.eval()(torch.from_numpy(scaled).float().permute(2, 0, 1)[None])
    return states.last_hidden_state[0, 1:].reshape(*np.array(picture.shape[:2]) // 14, -1).numpy()


def save_tiny_model(folder, seed):
    torch.manual_seed(seed)
    config = Dinov2Config(hidden_size=24, num_hidden_layers=2, num_attention_heads=2, patch_size=14)
    model = Dinov2Model(config)
    model.save_pretrained(folder)
    return model


@pytest.fixture(scope="module")
def folder():
    return model_folder(dinov2.DEFAULT_BACKBONE, Job())


@pytest.fixture(scope="module")
def expected(folder):
    return reference_tokens(Dinov2Model.from_pretrained(folder), PICTURE)


def relative_error(tokens, expected):
    return np.mean(np.linalg.norm(tokens - expected, axis=-1) / np.linalg.norm(expected, axis=-1))


def test_float32_matches_transformers(folder, expected):
    (tokens,) = Network(folder, "cpu", torch.float32)([PICTURE])
    np.testing.assert_allclose(tokens, expected, atol=5e-3)


def test_bfloat16_comes_close(folder, expected):
    assert relative_error(Network(folder, "cpu", torch.bfloat16)([PICTURE]), expected) < 0.04


@pytest.mark.skipif(not has_onednn("cpu"), reason="needs an x86 processor")
def test_int8_comes_close(folder, expected):
    tokens = Network(folder, "cpu", torch.float32, int8=True)([PICTURE])
    assert relative_error(tokens, expected) < 0.12


@pytest.mark.parametrize("device", listed_gpus())
def test_a_gpu_comes_close(folder, expected, device):
    tokens = Network(folder, device, fastest_dtype(device))([PICTURE[::-1], PICTURE])
    assert relative_error(tokens[1], expected) < 0.01


def test_middle_features_are_those_of_the_layer_two_thirds_through(folder):
    model, picture = Dinov2Model.from_pretrained(folder), PICTURE[:42, :70]
    last = reference_tokens(model, picture)
    del model.encoder.layer[8:]
    expected = np.dstack([last, reference_tokens(model, picture)[..., :10]])
    (tokens,) = Network(folder, "cpu", torch.float32, middle=10)([picture])
    np.testing.assert_allclose(tokens, expected, atol=5e-3)


def test_a_batch_equals_its_pictures_alone(folder):
    network, pictures = (
        Network(folder, "cpu", torch.float32),
        [PICTURE[:42, :70], PICTURE[-42:, :70]],
    )
    np.testing.assert_allclose(network._forward(np.stack(pictures)), network(pictures), atol=1e-3)


def test_a_users_folder_serves_and_new_weights_are_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(dinov2, "SCALE", 1)
    picture = PICTURE[:28, :224]
    for seed in range(2):
        expected = reference_tokens(save_tiny_model(tmp_path, seed), picture)
        tokens = dinov2.tokens("same picture", picture.shape, picture.copy, str(tmp_path))
        np.testing.assert_allclose(tokens, expected, atol=0.05)


@pytest.mark.parametrize(
    ("name", "content"),
    [(WEIGHTS, "cut short"), (CONFIG, "{"), (CONFIG, "[]"), (CONFIG, '{"model_type": "bert"}')],
)
def test_a_damaged_or_foreign_model_is_named(tmp_path, name, content):
    save_tiny_model(tmp_path, 0)
    (tmp_path / name).write_text(content)
    with pytest.raises(TopicsegError, match="is damaged, or is not a plain DINOv2"):
        dinov2.load_network(str(tmp_path))
