"""What a model stores about a class that is counted as objects."""

from typing import Annotated

from pydantic import Field

from napari_topicseg.collection.limits import MOST_CLASSES
from napari_topicseg.runtime.archive import Schema

Size = Annotated[float, Field(gt=0, le=1e18)]
Weight = Annotated[float, Field(ge=-1e6, le=1e6)]

# The misfit of an ellipse that is drawn in pixels, with a slightly uneven outline.
SMOOTH = 0.015
_ANY_RADIUS = (0.5, 1e6)


class CutWeights(Schema):
    """What each cue adds to the log-odds that a seam parts two objects. See `merging.cues`."""

    bias: Weight = 0
    neck: Weight = 0
    shape: Weight = 0
    valley: Weight = 0
    crease: Weight = 0
    unlike: Weight = 0
    doubt: Weight = 0
    sliver: Weight = 0
    excess: Weight = 0
    ragged: Weight = 0


# What scripts/fit_cut_weights.py finds on planted shapes.
PLANTED = CutWeights(
    bias=-1.2,
    neck=5.5,
    shape=2.1,
    valley=3.1,
    crease=9.4,
    unlike=4.3,
    doubt=0.2,
    sliver=-0.3,
    excess=3.1,
    ragged=-4.9,
)
EVEN_MISFIT, STEEPNESS = {2: 0.024, 3: 0.028}, 7.0


class ObjectClass(Schema):
    """The class with mask value `value` is counted as objects.

    `radii`, `misfit` and `weights` are learned. `radii` is the range of the usual size, as that of
    discs or balls in widths of a pixel, and `misfit` is how far the usual shape is from an ellipse.

    The rest is the user's. `min_size` and `max_size` are in the units of the table, and `min_size`
    takes the place of the rule for specks. `border` keeps objects that touch the image's border.
    `trim` takes off halos, as `trimming.halo_of` finds them.
    """

    value: int = Field(ge=1, le=MOST_CLASSES)
    radii: tuple[Size, Size] = _ANY_RADIUS
    misfit: float = Field(default=SMOOTH, ge=SMOOTH, le=100)
    weights: CutWeights = PLANTED
    min_size: float | None = Field(default=None, ge=0)
    max_size: Size | None = None
    border: bool = True
    trim: bool = True

    def ragged(self, ndim: int) -> float:
        """The chance that objects of this misfit are ragged by nature, and no clumps."""
        return 1 - 1 / (1 + (self.misfit / EVEN_MISFIT[ndim]) ** STEEPNESS)

    @property
    def learned(self) -> bool:
        return self.radii != _ANY_RADIUS
