"""Which files are not taken for images, and telling the user of each that might be one."""

import re
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

import numpy as np

from napari_topicseg.collection.folders.naming import companions, is_mask_folder, suffix_of
from napari_topicseg.collection.images.files import planes_of
from napari_topicseg.collection.images.formats import IMAGE_SUFFIXES
from napari_topicseg.errors import UnusableFile
from napari_topicseg.runtime.job import Job

UNREADABLE = "its format can't be read; convert it to OME-TIFF, as Fiji or bfconvert can"

_OTHER_FORMATS = re.compile(
    r".*\.(ali|arw|avi|avif|bif|cr[23]|dcm|dm[34]|dng|dv|dzi|eer|emd|exr|fits?|flex|hdf|hei[cf]|ics"
    r"|im[gs]|isyntax|j2k|jp2|jxl|klb|lei|lof|map|mgz|mh[ad]|mkv|mov|mp4|mpe?g|mrc|mrxs|msr|ndpi"
    r"|nef|np[yz]|nrrd|obf|oi[bfr]|orf|p[bgnp]m|pic|psd|ptu|r3d|raw|scn|sdt|ser|sif|sld|spe|st|tga"
    r"|tiff?|vms|vsi|webm|wmv|xlef|zvi)(\.gz)?",
    re.IGNORECASE,
)
_REASONS = {
    "folder": "named as a folder of masks",
    "mask": "named as the mask of another file",
    "by-product": "named as a thumbnail or as a tool's result",
}
_NAMES_SHOWN = 20


class ImageFilter:
    """Chooses the images in each folder of a walk. What it leaves out goes to `job.left_out`.

    That is also in `job.skipped` if it can't be read, or is named as a mask and doesn't look like
    one. `include` overrules names. If `masks_in_use`, real masks are expected, and not told of.
    """

    def __init__(self, job: Job, include: Iterable[str], masks_in_use: bool) -> None:
        self._job, self._masks_in_use = job, masks_in_use
        self._include = {name.replace("\\", "/").rstrip("/") for name in include}
        self._patterns = [name.replace("[", "[[]") for name in self._include if "*" in name]
        self._flat: dict[str, bool] = {}

    def images(self, here: Path, inside: PurePosixPath, names: list[str]) -> list[str]:
        """Those of `names` that are images. `inside` is the path of `here` in the collection."""
        folders = [*reversed(inside.parents), inside]
        masks = next((f for f in folders if is_mask_folder(f.name) and not self._wants(f)), None)
        kinds, chosen = companions(names), []
        for name in names:
            readable = suffix_of(name) in IMAGE_SUFFIXES
            if not (readable or _OTHER_FORMATS.fullmatch(name)):
                continue
            kind = "folder" if masks else kinds.get(name)
            if kind and not self._wants(inside / name):
                shown = f"{masks}/" if masks else str(inside / name)
                self._leave_out(shown, kind, here / name, readable)
            elif readable:
                chosen.append(name)
            else:
                self._job.skipped[str(inside / name)] = UNREADABLE
        return chosen

    def _wants(self, path: PurePosixPath) -> bool:
        return str(path) in self._include or any(fnmatchcase(str(path), p) for p in self._patterns)

    def _leave_out(self, name: str, kind: str, path: Path, readable: bool) -> None:
        # One file speaks for all that are named alike, so that listing stays quick.
        alike = PurePosixPath(name).name if kind == "folder" else re.sub(r".*[_ -]|\d", "", name)
        expected = kind == "by-product" or not readable or alike.endswith("Visualization")
        if not expected and alike not in self._flat:
            self._flat[alike] = _is_flat(path)
        if not (expected or self._flat[alike]):
            self._job.skipped[name] = (
                f"it is {_REASONS[kind]}, but doesn't look like one; "
                f'to use it, give --include "{name}"'
            )
        elif self._masks_in_use and kind != "by-product":
            return
        self._job.left_out[name] = _REASONS[kind]


def left_out_lines(job: Job) -> list[str]:
    """What `job` left out and did not count as skipped, in a line for each reason."""
    groups = defaultdict(list)
    for name, reason in job.left_out.items():
        if name not in job.skipped:
            groups[reason].append(name)
    lines = []
    for reason, names in groups.items():
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if names[_NAMES_SHOWN:] else ""
        lines.append(
            f"Left out, {reason}: {', '.join(names[:_NAMES_SHOWN])}{more}. To use one, "
            f'give its name, as in --include "{names[0]}". A * stands for any text.'
        )
    return lines


def _is_flat(path: Path) -> bool:
    """Whether most pixels equal their neighbour, as a mask's do and a measured image's don't."""
    try:
        image = planes_of(path, PurePosixPath(path.name))[0]
        middle = image.levels[0][1] // 2
        rows = image.stored(np.s_[:, max(0, middle - 32) : middle + 32, :4096])[0]
    except UnusableFile, IndexError:
        return False
    return bool(2 * (rows[:, 1:] != rows[:, :-1]).any(axis=-1).sum() <= rows[..., 0].size)
