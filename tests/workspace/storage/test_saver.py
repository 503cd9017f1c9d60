import os
import subprocess
import sys
from pathlib import Path

import pytest

KILLS = Path(__file__).resolve().parents[3] / "benchmarks/workbench_kills.py"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_kills_while_saving_leave_a_whole_project():
    result = subprocess.run([sys.executable, KILLS, "15"], capture_output=True, text=True)
    assert "opened whole each time" in result.stdout, result.stderr


def test_a_class_is_on_disk_before_its_paint_and_outlasts_it(user, monkeypatch):
    project, named = user.project, []
    write = project.write_paint

    def spy(file, paint, legend):
        named.append({each.name for each in project.peek().classes})
        write(file, paint, legend)

    monkeypatch.setattr(project, "write_paint", spy)
    user.stroke(3, 5)
    user.flush()
    user.classes.delete(5)
    user.flush()
    assert named == [{"class 5"}, {"class 5"}]
    assert project.peek().classes == ()
