"""Runs the manual, a page at a time, in a small copy of the sample.

`python` blocks run, and so do the `topicseg` commands in `sh` blocks, but for those that open a
window. A block that must not run is marked `py` or `console`, or is left bare.
"""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from napari_topicseg.cli.main import app
from napari_topicseg.collection.sample import copy_sample

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SCENES = 8


def steps_of(page):
    """Each is the source of a Python block, or a command's list of arguments."""
    for kind, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        if kind == "python":
            yield block
        elif kind == "sh":
            for line in re.findall(r"^topicseg .*", block.replace("\\\n", " "), re.M):
                if (arguments := shlex.split(line, comments=True)[1:]) and arguments[0] != "open":
                    yield arguments


RUNNABLE = [page for page in PAGES if any(steps_of(page))]


def test_the_pages_about_commands_and_functions_have_examples():
    assert {"command-line.md", "python.md"} <= {page.name for page in RUNNABLE}


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(copy_sample(tmp_path))
    for folder in ("images", "masks"):
        for path in sorted((tmp_path / folder).iterdir())[SCENES:]:
            path.unlink()
    names = {}
    for step in steps_of(page):
        if isinstance(step, str):
            exec(compile(step, page.name, "exec"), names)
        else:
            result = CliRunner().invoke(app, step, catch_exceptions=False)
            assert result.exit_code == 0, f"topicseg {shlex.join(step)}\n{result.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^:)#]*)#?([^:)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
