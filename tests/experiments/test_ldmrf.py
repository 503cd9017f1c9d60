import csv

import numpy as np
import PIL.Image

import napari_topicseg as topicseg


def test_each_experiment_writes_its_table_and_plot(planted, tmp_path):
    images, masks, _ = planted(8)
    classes = ["sky", r"$\grass$", "gravel"]
    written = topicseg.experiment(
        images,
        masks,
        tmp_path,
        only="modalities,labelled,unlabelled",
        splits=2,
        shares=[99, 40],
        classes=classes,
    )
    tables = {}
    for table, plot in zip(written[::2], written[1::2], strict=True):
        assert np.array(PIL.Image.open(plot)).std() > 0
        with table.open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        for row in rows:
            mean = np.mean([float(row[name]) for name in classes])
            assert abs(float(row["class_mean_accuracy"]) - mean) < 1e-3
        tables[table.stem] = {
            (r[table.stem], r["method"]): float(r["class_mean_accuracy"]) for r in rows
        }
    every = "hue+location+opponent+sift"
    subsets = {"hue", "location", "opponent", "sift", "hue+location+sift", every}
    assert set(tables["modalities"]) == {(s, m) for s in subsets for m in ("LDA", "LDMRF")}
    # The bands are shuffled, so that their place says nothing of their class.
    assert tables["modalities"]["location", "LDA"] < 0.5 < 0.85 < tables["modalities"]["hue", "LDA"]
    assert tables["labelled"]["99", "LDMRF"] == tables["modalities"][every, "LDMRF"]
    assert ("40", "LDMRF with fixed alpha") in tables["labelled"]
    assert {"0", "100"} < {share for share, _ in tables["unlabelled"]}
