"""The command as a process of its own."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import napari_topicseg as topicseg

COMMAND = [sys.executable, "-m", "napari_topicseg"]
NEVER = {"dask", "distributed", "matplotlib", "napari", "qtpy", "skimage", "sklearn", "torch"}
HEAVY = NEVER | {"PIL", "cv2", "numba", "numpy", "scipy"}


def run(*arguments, **variables):
    return subprocess.run(
        arguments, capture_output=True, text=True, env=os.environ | variables, check=False
    )


def imported(*arguments):
    result = run(*arguments, PYTHONPROFILEIMPORTTIME="1")
    assert result.returncode == 0, result.stderr[-2000:]
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "napari_topicseg" in modules
    return modules


def test_help_and_importing_the_package_load_nothing_heavy():
    assert not HEAVY & imported(*COMMAND, "--help")
    assert not HEAVY & imported(*COMMAND, "train", "--help")
    assert not HEAVY & imported(sys.executable, "-c", "import napari_topicseg")


def test_nothing_slow_is_imported_before_ctrl_c_is_handled():
    source = str(Path(topicseg.__file__).parents[1])
    code = f"import sys; sys.path.insert(0, {source!r}); import napari_topicseg.__main__"
    assert not {"typing", "re", "pathlib"} & imported(sys.executable, "-S", "-c", code)


def test_train_and_apply_load_only_what_they_use_and_agree_with_the_api(planted_folder):
    topicseg.apply(topicseg.train("images", "strokes", "expected"), "images")
    modules = imported(*COMMAND, "train", "images", "--labels", "strokes", "--out", "model")
    modules |= imported(*COMMAND, "apply", "model", "images", "--out", "out")
    assert not modules & {*NEVER, "scipy.linalg", "tifffile", "napari_topicseg.discovery"}
    assert (planted_folder / "model").read_bytes() == (planted_folder / "expected").read_bytes()


def test_a_name_that_the_terminal_lacks_is_escaped(planted_folder):
    (planted_folder / "classes.txt").write_text("空\ngrass\ngravel\n", "utf-8")
    result = run(*COMMAND, "score", "masks", "--truth", "masks", PYTHONIOENCODING="cp1252")
    assert result.returncode == 0 and "\\u7a7a" in result.stdout


def test_a_fault_of_ours_is_never_status_1():
    code = "import napari_topicseg.cli.main as cli; cli.app = None; cli.main()"
    assert run(sys.executable, "-c", code).returncode == 2


@pytest.mark.skipif(os.name == "nt", reason="Windows sends Ctrl-C only to a whole console")
def test_ctrl_c_ends_cleanly_and_the_next_run_goes_on(planted_folder, planted_model):
    topicseg.save_model(planted_model, "model")
    images, out = planted_folder / "images", planted_folder / "out"
    for n in range(6, 3000):
        os.link(images / "0.png", images / f"{n}.png")
    line = [*COMMAND, "apply", "model", "images", "--out", "out"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (out / "0.png").exists():
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == ("Stopped.\n", 130)
    assert not list(out.glob(".*.partial")) and not (out / "2999.png").exists()
    for n in range(6, 2999):
        (images / f"{n}.png").unlink()
    topicseg.apply("model", "images", "out")
    assert (out / "2999.png").read_bytes() == (out / "0.png").read_bytes()


@pytest.mark.skipif(os.name == "nt", reason="Windows sends Ctrl-C only to a whole console")
@pytest.mark.parametrize("module", ["typer", "napari_topicseg.cli.running", "numpy", "numba"])
def test_ctrl_c_during_an_import_ends_cleanly(module):
    code = f"""
import runpy, signal, sys
# A shell's background job starts with the signal ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(
    lambda event, about: event == "import"
    and about[0].startswith({module!r})
    and signal.raise_signal(signal.SIGINT)
)
runpy.run_module("napari_topicseg", run_name="__main__")
"""
    result = run(sys.executable, "-c", code, "apply", "model", "images", "--out", "out")
    assert (result.stderr, result.returncode) == ("Stopped.\n", 130)


def test_kernels_load_from_disk_without_the_compiler_and_compile_after_that():
    load = "from napari_topicseg.features.grid import interpolate; import numpy as np\n"
    load += "assert interpolate(np.ones((2, 2, 1), 'f4'), *np.ones((2, 1), 'f4')) == 1\n"
    assert run(sys.executable, "-c", load).returncode == 0
    code = f"""{load}import sys, numba
assert 'numba.np.random.generator_methods' not in sys.modules
assert numba.njit(lambda n: np.arange(n).sum())(4) == 6"""
    result = run(sys.executable, "-c", code)
    assert result.returncode == 0, result.stderr
