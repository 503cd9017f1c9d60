import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks/export_kills.py"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="The benchmark forks")
def test_a_few_kills_mix_no_folder_and_cost_no_file():
    result = subprocess.run([sys.executable, SCRIPT, "12"], capture_output=True, text=True)
    assert result.stdout.startswith("12 kills"), result.stderr
