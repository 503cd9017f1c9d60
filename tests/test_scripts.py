import runpy
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SCRIPTS = sorted([*ROOT.glob("benchmarks/*.py"), *ROOT.glob("scripts/*.py")])
QT = ("workbench_latency", "workbench_training")


def marked(script):
    return pytest.param(script, id=script.stem, marks=[pytest.mark.gui] * (script.stem in QT))


@pytest.mark.parametrize("script", [marked(script) for script in SCRIPTS])
def test_a_script_finds_all_that_it_imports(script, monkeypatch):
    monkeypatch.syspath_prepend(script.parent)
    assert runpy.run_path(str(script))["__doc__"]


@pytest.mark.parametrize("name", ["make_project_fixture.py", "make_stack_fixture.py"])
def test_only_the_release_that_wrote_a_fixture_may_replace_it(name, tmp_path, monkeypatch):
    scripts = shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    fixtures = [tmp_path / "tests/workspace" / each for each in ("format-1", "format-1-stack")]
    for folder in fixtures:
        (folder / "kept").mkdir(parents=True)
    monkeypatch.syspath_prepend(scripts)
    with pytest.raises(SystemExit, match=r"release 0\.1\.0"):
        runpy.run_path(str(scripts / name), run_name="__main__")
    assert all((folder / "kept").exists() for folder in fixtures)
