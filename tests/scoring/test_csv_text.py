import csv
from pathlib import PurePosixPath

import numpy as np

from napari_topicseg.scoring.csv_text import write_csv


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    cells = {
        "=1+1": "'=1+1",
        "+x": "'+x",
        "-5": "'-5",
        " @sum": "' @sum",
        PurePosixPath("=a.png"): "'=a.png",
        'é, "b"\nc': 'é, "b"\nc',
        -5: "-5",
        np.float32(-0.5): "-0.5",
        float("nan"): "",
        None: "",
    }
    write_csv(tmp_path / "a.csv", ["=h"], [list(cells)])
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["'=h"], list(cells.values())]
