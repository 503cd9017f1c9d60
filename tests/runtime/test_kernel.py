import os
import subprocess
import sys

from numba.core import caching

from napari_topicseg.runtime.kernel import kernel

PROGRAM = """
import sys
import numpy as np
from napari_topicseg.runtime.kernel import kernel

@kernel
def filled(count):
    return np.full(count, 7)

print(filled(2), len(filled.stats.cache_hits), "numba.typed.typedlist" in sys.modules)
"""


def double(number):
    return 2 * number


def test_a_second_process_loads_a_kernel_without_setting_up_the_compiler(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [subprocess.check_output([sys.executable, program], env=env, text=True) for _ in "12"]
    assert [each.strip() for each in runs] == ["[7 7] 0 True", "[7 7] 1 False"]


def test_a_kernel_runs_where_no_folder_can_be_written_to(monkeypatch):
    def refuse(locator):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert kernel(double)(2) == 4


def test_numba_loads_kernels_itself_if_its_private_names_change(monkeypatch):
    monkeypatch.delattr(caching.Cache, "_load_overload")
    monkeypatch.setattr(caching.Cache, "load_overload", lambda *_: None)
    monkeypatch.setattr(caching.Cache, "save_overload", lambda *_: None)
    assert kernel(double)(2) == 4
