import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

from napari_topicseg.errors import TopicsegError
from napari_topicseg.features import dinov2
from napari_topicseg.runtime.device import using_device

TILES = dinov2.LARGE_TILES
sides = st.integers(1, 40_000)
quick = settings(derandomize=True, deadline=None, max_examples=60)


def tokens_of(name, pixels, **options):
    return dinov2.tokens(name, pixels.shape, lambda: pixels, **options)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch", reason="needs the deep extra")


def test_importing_imports_no_torch():
    code = "import sys, napari_topicseg.features.dinov2; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("shape", "grid"),
    [
        ((213, 320), (21, 32)),
        ((512, 683), (39, 52)),
        ((1000, 1000), (52, 52)),
        ((1000, 2000), (52, 104)),
        ((4000, 6000), (82, 122)),
        ((8, 16), (8, 16)),
    ],
)
def test_token_grid(shape, grid):
    assert dinov2.token_grid(shape) == grid


@quick
@given(sides, sides)
def test_any_image_has_tokens_and_never_too_many(height, width):
    rows, columns = dinov2.token_grid((height, width))
    assert 1 <= rows * columns <= 1.5 * dinov2.MOST_TOKENS


@quick
@given(st.integers(1, 200), st.integers(1, 200))
def test_tiles_put_every_token_back_in_its_place(rows, columns):
    picture = np.random.default_rng(0).random((rows * 2, columns * 2, 3), np.float32)

    def describe(tiles):
        assert max(tiles[0].shape[:2]) <= 2 * TILES.side
        return [tile[::2, ::2] for tile in tiles]

    np.testing.assert_allclose(
        dinov2.in_tiles(describe, picture, 2, TILES), picture[::2, ::2], atol=1e-5
    )


@pytest.mark.parametrize("columns", [57, 100, 101, 190])
def test_tiles_that_disagree_leave_no_step(columns):
    levels = iter([0, 1] * 5)
    blended = dinov2.in_tiles(
        lambda tiles: [np.full((*tile.shape[:2], 1), next(levels)) for tile in tiles],
        np.zeros((1, columns, 3)),
        1,
        TILES,
    )
    assert np.ptp(blended) == pytest.approx(1)
    assert np.abs(np.diff(blended[0, :, 0])).max() <= 1 / TILES.overlap


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 7, 40])
def test_every_channel_shows_in_a_colour_of_its_own(channels):
    stripes = np.eye(channels, dtype=np.float32)[None]
    colours = dinov2.network_input(stripes, (14, channels))[7]
    assert np.min(np.max(colours, axis=1)) > 0
    assert len(np.unique(np.round(colours, 4), axis=0)) == channels


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 500, 2), (40, 20, 9)])
def test_odd_images_get_finite_tokens(torch, shape):
    pixels = np.random.default_rng(0).random(shape, np.float32)
    tokens = tokens_of(f"odd {shape}", pixels)
    assert tokens.shape == (*dinov2.token_grid(shape), 384)
    assert tokens.dtype == np.float16
    assert np.isfinite(tokens).all()


def test_only_detailed_tokens_are_taken_in_8_bits(torch, monkeypatch):
    from napari_topicseg.features.dinov2_products import has_onednn

    monkeypatch.setenv("TOPICSEG_BFLOAT16", "0")
    monkeypatch.setattr(dinov2, "_load_network", dinov2._load_network.__wrapped__)
    plain, detailed = (
        dinov2.load_network(dinov2.DEFAULT_BACKBONE, "cpu", d) for d in (False, True)
    )
    assert (plain.dtype, plain.int8, detailed.int8) == (torch.float32, False, has_onednn("cpu"))


def test_tokens_tell_textures_apart_across_tiles(torch):
    """Grass lies at both ends, in different tiles, and bricks lie where the tiles meet."""
    strip = np.hstack([data.grass()[:100], data.brick()[:100], data.grass()[200:300]])
    tokens = tokens_of("strip", strip[..., None].astype(np.float32) / 255).astype(np.float32)
    assert tokens.shape[1] > TILES.side
    columns = tokens.mean(axis=0)
    third = len(columns) // 3
    grass, brick = columns[: third - 2].mean(axis=0), columns[third + 2 : third + 6].mean(axis=0)
    is_brick = np.linalg.norm(columns - brick, axis=1) < np.linalg.norm(columns - grass, axis=1)
    assert is_brick[third + 2 : 2 * third - 1].all()
    assert not is_brick[2 * third + 3 :].any()


def test_threads_agree_and_leave_torch_as_it_was(torch):
    pixels = data.chelsea()[:60:2, ::3].astype(np.float32) / 255
    threads = torch.get_num_threads()
    alone = tokens_of("alone", pixels)
    with ThreadPoolExecutor(4) as pool:
        for tokens in pool.map(lambda name: tokens_of(name, pixels), "abcdef"):
            np.testing.assert_array_equal(tokens, alone)
    assert torch.get_num_threads() == threads


def test_cached_tokens_need_no_model_and_no_pixels(torch, monkeypatch):
    pixels = np.zeros((4, 40, 1), np.float32)
    first = tokens_of("kept", pixels)
    monkeypatch.setattr(dinov2, "load_network", lambda *_: pytest.fail("not cached"))
    again = dinov2.tokens("kept", pixels.shape, lambda: pytest.fail("read again"))
    np.testing.assert_array_equal(again, first)


@pytest.fixture(params=["on loading", "on running"])
def broken_gpu(request, torch, monkeypatch):
    """torch lists a GPU, which fails. Gives the devices that were asked for."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(dinov2, "_failed", set())
    asked, load = [], dinov2.load_network

    def fail(*_):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with ...")

    def load_network(source, device, detailed):
        asked.append(device)
        if device == "cpu":
            return load(source, device)
        fail.patch = dinov2.PATCH
        return fail if request.param == "on running" else fail()

    monkeypatch.setattr(dinov2, "load_network", load_network)
    monkeypatch.setattr(dinov2, "cached", lambda stage, key, compute: compute())
    return asked


def test_under_auto_the_cpu_takes_over_from_a_broken_gpu_for_good(broken_gpu):
    pixels = np.zeros((4, 40, 1), np.float32)
    with using_device("cpu"):
        expected = tokens_of("a", pixels)
    for _ in range(2):
        np.testing.assert_array_equal(tokens_of("a", pixels), expected)
    assert broken_gpu == ["cpu", "cuda", "cpu", "cpu"]


def test_a_chosen_gpu_that_fails_is_named(broken_gpu):
    with using_device("cuda"), pytest.raises(TopicsegError, match=r"cuda .*available\)\. Choose"):
        tokens_of("a", np.zeros((4, 40, 1), np.float32))


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_a_chosen_gpu_that_is_absent_is_named(torch, device):
    from napari_topicseg.features.dinov2_network import listed_gpus

    if device in listed_gpus():
        pytest.skip("this computer has one")
    with using_device(device), pytest.raises(TopicsegError, match=f"The {device} device can't"):
        tokens_of("absent", np.zeros((4, 40, 1), np.float32))
