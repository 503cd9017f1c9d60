"""Pictures of discovered segments, and the folder of results."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from napari_topicseg.collection.folders.output_names import mask_names
from napari_topicseg.collection.folders.outputs import Output, writing_results
from napari_topicseg.collection.images.display import to_rgb
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.legend import Legend
from napari_topicseg.collection.masks.writing import write_mask, write_picture
from napari_topicseg.discovery.maps import topic_map
from napari_topicseg.discovery.result import Discovery
from napari_topicseg.discovery.vocabulary import save_vocabulary
from napari_topicseg.features.channels import resize, shrink
from napari_topicseg.runtime.cache import digest
from napari_topicseg.runtime.job import Job
from napari_topicseg.scoring.csv_text import write_csv

TILE = 128
MONTAGE_COLUMNS, MONTAGE_MOST = 5, 50
SHEET_PANEL = 240
BACKDROP = 40
OUTLINE = (200, 60, 60)
_GAP = 4
_OUR_FILES = re.compile(
    r"ranking\.csv|vocabulary\.topicseg|(segments/topic-\d+-rank|montages/topic)-\d+\.png"
    r"|maps/.+\.png"
)

# A topic and a rank, both from 0.
Place = tuple[int, int]


def cut_out(discovery: Discovery, image: Image, segment: int, size: int) -> np.ndarray:
    """The segment alone on a dark ground, filling a square uint8 RGB tile."""
    return _cut_out(discovery, image, image.pixels(discovery.vocabulary.limits), segment, size)


def _cut_out(
    discovery: Discovery, image: Image, pixels: np.ndarray, segment: int, size: int
) -> np.ndarray:
    atoms, table = discovery.regions(image, full_size=False)
    inside = (table[discovery.cut[segment]] == segment)[atoms].astype(np.uint8)
    tile = np.full((size, size, 3), BACKDROP, np.uint8)
    left, top, width, height = cv2.boundingRect(inside)
    if not width:
        return tile
    zoom = size / max(height, width)
    shape = max(1, round(height * zoom)), max(1, round(width * zoom))
    box = np.array([[top, left], [top + height, left + width]])
    (y0, x0), (y1, x1) = box * pixels.shape[:2] // atoms.shape
    picture = to_rgb(resize(pixels[y0:y1, x0:x1], shape))
    cover = resize(inside[top : top + height, left : left + width, None].astype(np.float32), shape)
    y, x = (size - shape[0]) // 2, (size - shape[1]) // 2
    tile[y : y + shape[0], x : x + shape[1]] = np.rint(picture * cover + BACKDROP * (1 - cover))
    return tile


def contact_sheet(discovery: Discovery, image: Image, topic: int | Sequence[int]) -> np.ndarray:
    """All the image's segmentations, one row for each scale, brighter where the rank is better.

    The image leads the first row, and its best segment the second. uint8 RGB.
    """
    atoms, table = discovery.regions(image, full_size=False)
    zoom = SHEET_PANEL / max(atoms.shape)
    height, width = (max(1, round(side * zoom)) for side in atoms.shape)
    atoms = cv2.resize(atoms, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    picture = to_rgb(
        resize(shrink(image.pixels(discovery.vocabulary.limits), SHEET_PANEL), (height, width))
    )
    segments = discovery.segments_of(image.name)
    order = np.argsort(discovery.divergence_from(topic)[segments], kind="stable")
    shades = np.empty(len(order), np.uint8)
    shades[order] = 30 + 225 * np.linspace(1, 0, len(order)) ** 2
    best = segments[order[0]]
    inside = (table[discovery.cut[best]] == best)[atoms]
    leaders = [picture, np.where(inside[..., None], picture, np.uint8(BACKDROP))]
    rows = defaultdict(list)
    for cut, labels in zip(discovery.cuts, table - segments[0], strict=True):
        rows[cut.scale].append(_panel(labels[atoms], shades, f"K={cut.k}, {cut.scale} px"))
    panels = list(rows.values())
    blank = np.full_like(picture, BACKDROP)
    cells = []
    for row in range(max(2, len(panels))):
        cells.append(leaders[row] if row < 2 else blank)
        cells += panels[row] if row < len(panels) else []
    return _arrange(cells, 1 + len(panels[0]))


def _panel(labels: np.ndarray, shades: np.ndarray, caption: str) -> np.ndarray:
    panel = cv2.cvtColor(shades[labels], cv2.COLOR_GRAY2RGB)
    steps = cv2.morphologyEx(labels.astype(np.uint16), cv2.MORPH_GRADIENT, np.ones((2, 2)))
    panel[steps > 0] = OUTLINE
    font = cv2.FONT_HERSHEY_SIMPLEX
    (width, height), _ = cv2.getTextSize(caption, font, 0.4, 1)
    panel[: height + 7, : width + 6] = BACKDROP
    cv2.putText(panel, caption, (3, height + 2), font, 0.4, (255, 255, 255), 1, cv2.LINE_AA)
    return panel


def _arrange(cells: Sequence[np.ndarray], columns: int) -> np.ndarray:
    height, width = (side + _GAP for side in cells[0].shape[:2])
    rows, columns = -(-len(cells) // columns), min(columns, len(cells))
    sheet = np.full((rows * height + _GAP, columns * width + _GAP, 3), BACKDROP, np.uint8)
    for index, cell in enumerate(cells):
        y, x = index // columns * height + _GAP, index % columns * width + _GAP
        sheet[y : y + cell.shape[0], x : x + cell.shape[1]] = cell
    return sheet


def write_discovery(
    discovery: Discovery,
    images: Sequence[Image],
    out: Path,
    job: Job,
    *,
    top: int = 20,
) -> None:
    """Write `ranking.csv`, the vocabulary, the maps, and each topic's `top` segments.

    The files count topics and ranks from 1. An earlier discovery's results in `out` are replaced.
    """
    sources = {image.path.parent for image in images if image.is_file}
    source = digest(discovery.divergence, discovery.names, top)
    with writing_results(out, job, sources, Output(source, is_discovery_file)) as folder:
        for name in _write_files(discovery, images, folder.staging, top, job):
            folder.publish(name, folder.staging / name)


def is_discovery_file(name: str) -> bool:
    """Whether `write_discovery` writes files at such a relative path."""
    return bool(_OUR_FILES.fullmatch(name))


def _write_files(
    discovery: Discovery, images: Sequence[Image], out: Path, top: int, job: Job
) -> list[str]:
    """Returns the files' names, with the ranking, which refers to the others, last."""
    rankings = [discovery.ranking(topic) for topic in range(discovery.topics)]
    wanted: dict[str, dict[Place, int]] = defaultdict(dict)
    for topic, ranking in enumerate(rankings):
        for rank, segment in enumerate(ranking[:top]):
            wanted[discovery.names[discovery.image[segment]]][topic, rank] = segment
    tiles: dict[Place, np.ndarray] = {}
    written: set[Place] = set()
    shown = [image for image in images if image.name in wanted]
    write = partial(_write_segments, discovery, wanted, out)
    for image, drawn in job.map("Writing the best segments", write, shown, local=True):
        tiles |= drawn
        written |= wanted[image.name].keys()
    names = [_mask_name(*place) for place in sorted(written)]
    for topic in job.steps("Writing montages", discovery.topics):
        if cells := [tiles[topic, rank] for rank in range(MONTAGE_MOST) if (topic, rank) in tiles]:
            montage = _arrange(cells, MONTAGE_COLUMNS)
            names.append(f"montages/topic-{topic + 1:02}.png")
            write_picture(out / names[-1], montage)
    names += _write_maps(discovery, images, out, job) if discovery.has_maps else []
    save_vocabulary(discovery.vocabulary, out / "vocabulary.topicseg")
    rows = (
        (
            topic + 1,
            rank + 1,
            discovery.names[discovery.image[segment]],
            round(float(discovery.divergence[segment, topic]), 5),
            _mask_name(topic, rank) if (topic, rank) in written else "",
        )
        for topic, ranking in enumerate(rankings)
        for rank, segment in enumerate(ranking)
    )
    write_csv(out / "ranking.csv", ("topic", "rank", "image", "divergence", "mask"), rows)
    return [*names, "vocabulary.topicseg", "ranking.csv"]


def _write_maps(discovery: Discovery, images: Sequence[Image], out: Path, job: Job) -> list[str]:
    legend = Legend.of_names(f"topic {topic + 1}" for topic in range(discovery.topics))
    names = mask_names(images)

    def write(image: Image) -> str:
        name = f"maps/{names[image.name]}"
        write_mask(out / name, topic_map(discovery, image), legend, durable=False)
        return name

    mapped = [image for image in images if len(discovery.segments_of(image.name))]
    return [name for _, name in job.map("Writing the maps", write, mapped, local=True)]


def _mask_name(topic: int, rank: int) -> str:
    return f"segments/topic-{topic + 1:02}-rank-{rank + 1:02}.png"


def _write_segments(
    discovery: Discovery, wanted: dict[str, dict[Place, int]], out: Path, image: Image
) -> dict[Place, np.ndarray]:
    pixels = image.pixels(discovery.vocabulary.limits)
    atoms, table = discovery.regions(image, pixels)
    tiles, missing = {}, image.missing()
    known = True if missing is None else ~missing[0]
    for (topic, rank), segment in wanted[image.name].items():
        inside = np.where(table[discovery.cut[segment]] == segment, np.uint8(255), np.uint8(0))
        write_picture(out / _mask_name(topic, rank), inside[atoms] * known)
        if rank < MONTAGE_MOST:
            tiles[topic, rank] = _cut_out(discovery, image, pixels, segment, TILE)
    return tiles
