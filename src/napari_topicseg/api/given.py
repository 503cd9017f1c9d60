"""The images that a caller gave, as the planes that are worked on, and back."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from napari_topicseg.collection.images.arrays import array_image, array_images
from napari_topicseg.collection.images.dataset import AS_STATED, Overrides
from napari_topicseg.collection.images.image import Image
from napari_topicseg.collection.masks.masks import check_same_size
from napari_topicseg.errors import TopicsegError


class Given(list[Image]):
    """Every plane. `items` has, for each name that the caller knows, its images in time order."""

    def __init__(self, items: Mapping[str, list[Image]]) -> None:
        super().__init__(plane for images in items.values() for plane in _planes(images))
        self.items = items
        if len({plane.name for plane in self}) < len(self):
            raise TopicsegError("Two of the images have the same name, or one is given twice.")

    @classmethod
    def of_planes(cls, planes: Iterable[Image]) -> Given:
        return cls({plane.name: [plane] for plane in planes})

    @classmethod
    def of_arrays(cls, named: Mapping[str, Any], overrides: Overrides) -> Given:
        """Each is an array, an image, or the list of an array's time points."""
        items: dict[str, list[Image]] = {}
        labels: dict[object, str] = {}
        for name, each in named.items():
            images = each if isinstance(each, list) and each else [each]
            if all(isinstance(image, Image) for image in images):
                if overrides != AS_STATED:
                    raise TopicsegError("Give axes and spacing to as_image or open_images.")
                items[name] = [
                    i if i.is_file else replace(i, label=labels.setdefault(i.source, name))
                    for i in images
                ]
            elif overrides.axes:
                items[name] = array_images(name, each, overrides)
            else:
                items[name] = [array_image(name, each, overrides.spacing)]
        return cls(items)

    def split(self, name: str, mask: np.ndarray) -> dict[str, np.ndarray]:
        """The planes of the mask of one item, by their names."""
        if name not in self.items:
            raise TopicsegError(
                f"There is a mask for {name!r}, but no image of that name. "
                f"The first image is {next(iter(self.items))!r}."
            )
        planes, stack = _planes(self.items[name]), _stack(self.items[name])
        order, given = _order(self.items[name]), mask.shape
        if mask.ndim == len(order):
            mask = mask.transpose(np.argsort(order))
        if mask.shape[:-2] != stack:
            raise TopicsegError(
                f"Mask {name} has the shape {given}, and its image needs "
                f"{tuple((stack + planes[0].levels[0][1:])[n] for n in order)}."
            )
        check_same_size(f"Mask {name}", mask.shape[-2:], f"image {name}", planes[0].levels[0][1:])
        pages = mask.reshape(-1, *mask.shape[-2:])
        return {plane.name: page for plane, page in zip(planes, pages, strict=True)}

    def join(self, masks: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Undo `split`, for the items that have a mask for every plane."""
        joined = {}
        for name, images in self.items.items():
            if all(plane.name in masks for plane in _planes(images)):
                pages = np.stack([masks[plane.name] for plane in _planes(images)])
                whole = pages.reshape(_stack(images) + pages.shape[1:])
                joined[name] = whole.transpose(_order(images))
        return joined


def _planes(images: list[Image]) -> list[Image]:
    return [plane for image in images for plane in image.z_planes()]


def _order(images: list[Image]) -> list[int]:
    """Where each axis of an array's mask is among T, Z, Y and X, of those that it has."""
    sizes = len(images), len(images[0].z_planes()), 2, 2
    usual = [axis for axis, size in zip("TZYX", sizes, strict=True) if size > 1]
    own = [] if images[0].is_file else [axis for axis in images[0].axes if axis in usual]
    return [usual.index(axis) for axis in (own if len(own) == len(usual) else usual)]


def _stack(images: list[Image]) -> tuple[int, ...]:
    """The lengths of T and Z, where there are such axes."""
    return tuple(size for size in (len(images), len(images[0].z_planes())) if size > 1)
