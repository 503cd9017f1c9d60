"""Time and memory on slides and on a volume, which are made by tiling.

    python benchmarks/large.py ../shared/data [--rows slides resume volume window] [--sides N ...]

`slides` trains on the last of the sides, and applies to each. The picture repeats, and blocks end
at other places in each repeat, so seams would show as repeats whose masks differ. `resume` kills
`apply` on its way, and goes on with a Dask cluster on this machine. `window` paints on a photo,
the volume and the last slide: with no display, run this under xvfb-run. The files take 1.2 GB.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np
import tifffile
import zarr
from processes import command, measure, print_header, print_row
from tiled import PERIOD, make_slide, make_volume

VOLUME_SIDE, STROKES = 512, 7


def report(work, usage, note=""):
    figures = f"{usage.seconds:.1f}", f"{usage.cpu_seconds:.1f}", f"{usage.gigabytes:.2f}"
    print_row(work, *figures, note)


def worst_repeat(path):
    """The most that the mask differs, as a share, between two repeats along the diagonal."""
    with tifffile.imread(path, aszarr=True, level=0) as store:
        mask = zarr.open_array(store, mode="r")
        starts = range(PERIOD, mask.shape[0] - PERIOD - PERIOD // 4, PERIOD)
        repeats = (mask[n : n + PERIOD, n : n + PERIOD] for n in starts)
        first = next(repeats)
        return max(np.mean(each != first) for each in repeats)


class Bench:
    def __init__(self, options, scratch):
        self.data, self.sides, self.scratch = options.data, options.sides, scratch
        self.settings = "--set", f"reduction={options.reduction}"

    def slide(self, side):
        return self._made(make_slide, "blood", side)

    def model(self):
        """Trained on the largest slide."""
        if not (path := self.scratch / "slide.model").exists():
            images, strokes = self.slide(side := self.sides[-1])
            usage = self._run("train", images, "--labels", strokes, "--out", path, *self.settings)
            report(f"`train`, {side:,}² slide", usage)
        return path

    def slides(self):
        for side in self.sides:
            out = self.scratch / f"out-{side}"
            usage = self._run("apply", self.model(), self.slide(side)[0], "--out", out)
            differ = worst_repeat(out / "slide.tif")
            report(f"`apply`, {side:,}² slide", usage, f"Repeats differ in {differ:.3%} at most")

    def resume(self):
        from distributed import LocalCluster

        side, out = self.sides[-1], self.scratch / "resumed"
        apply = "apply", self.model(), self.slide(side)[0], "--out"
        if not (whole := self.scratch / f"out-{side}").exists():
            self._run(*apply, whole)
        with subprocess.Popen([sys.executable, "-m", "napari_topicseg", *apply, out]) as first:
            while first.poll() is None and len(done := _blocks(out)) < side**2 / 2e8:
                time.sleep(0.1)
            first.kill()
        with LocalCluster(n_workers=1, threads_per_worker=2, dashboard_address=None) as cluster:
            usage = self._run(*apply, out, "--scheduler", cluster.scheduler_address)
        assert _tiles(out / "slide.tif") == _tiles(whole / "slide.tif")
        note = f"{len(done)} blocks were kept, and the mask is the same"
        report("Resumed on a cluster, whose worker is not counted", usage, note)

    def volume(self):
        images, strokes = self._made(make_volume, "ovule", VOLUME_SIDE)
        model, work = self.scratch / "volume.model", f"{VOLUME_SIDE}³ volume"
        report(f"`train`, {work}", self._run("train", images, "--labels", strokes, "--out", model))
        report(f"`apply`, {work}", self._run("apply", model, images, "--out", self.scratch / "out"))

    def window(self):
        script, waits = Path(__file__).with_name("workbench_training.py"), self.scratch / "waits"
        for work, inputs in {
            "photos": (self.data / "msrc9" / "images", self.data / "msrc9" / "strokes" / "0"),
            f"{VOLUME_SIDE}³ volume": self._made(make_volume, "ovule", VOLUME_SIDE),
            f"{self.sides[-1]:,}² slide": self.slide(self.sides[-1]),
        }.items():
            options = "--strokes", STROKES, "--out", waits
            usage = measure(script, *inputs, *options, cache=self.scratch / "cache")
            report(f"In the window, {work}", usage, waits.read_text())

    def _made(self, make, source, side):
        folder = self.scratch / f"{source}-{side}"
        if not folder.exists():
            make(self.data / source, side, folder)
        return folder / "images", folder / "strokes"

    def _run(self, *arguments):
        return command(*arguments, cache=self.scratch / "cache")


def _blocks(out):
    return list(out.glob(".topicseg-blocks/[!.]*"))


def _tiles(path):
    """A checksum of each compressed tile."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        tiles = tiff.filehandle.read_segments(page.dataoffsets, page.databytecounts)
        return [zlib.crc32(tile) for tile, _ in tiles]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    rows = ["slides", "resume", "volume", "window"]
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", nargs="+", choices=rows, default=rows)
    parser.add_argument("--sides", nargs="+", type=int, default=[16_384, 25_000, 50_000])
    parser.add_argument("--reduction", type=int, default=0, help="0 leaves it to tuning")
    options = parser.parse_args()
    print_header("Work", "Seconds", "CPU seconds", "Peak GB", "")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        for row in options.rows:
            getattr(bench, row)()


if __name__ == "__main__":
    main()
