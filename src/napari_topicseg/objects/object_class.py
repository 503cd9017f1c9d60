"""What a model stores about a class that is counted as objects."""

from typing import Annotated

from pydantic import Field

from napari_topicseg.collection.limits import MOST_CLASSES
from napari_topicseg.runtime.archive import Schema

Size = Annotated[float, Field(gt=0, le=1e18)]
Weight = Annotated[float, Field(ge=-1e6, le=1e6)]

# The misfit of an ellipse that is drawn in pixels, with a slightly uneven outline.
SMOOTH = 0.015


class CutWeights(Schema):
    """What each cue adds to the log-odds that a seam parts two objects. See `merging.cues`."""

    bias: Weight = -0.5
    neck: Weight = 4
    shape: Weight = 1
    valley: Weight = 6
    doubt: Weight = 1
    sliver: Weight = -2.5
    excess: Weight = 1
    ragged: Weight = -7


class ObjectClass(Schema):
    """The class with mask value `value` is counted as objects.

    `radii`, `misfit` and `weights` are learned. `radii` is the range of the usual size, as that of
    discs or balls in widths of a pixel, and `misfit` is how far the usual shape is from an ellipse.

    The rest is the user's. `min_size` and `max_size` are in the units of the table, and `min_size`
    takes the place of the rule for specks. `border` keeps objects that touch the image's border.
    `trim` takes off halos, as `trimming.trimmed` does.
    """

    value: int = Field(ge=1, le=MOST_CLASSES)
    radii: tuple[Size, Size] = (0.5, 1e6)
    misfit: float = Field(default=SMOOTH, ge=SMOOTH, le=100)
    weights: CutWeights = CutWeights()
    min_size: float | None = Field(default=None, ge=0)
    max_size: Size | None = None
    border: bool = True
    trim: bool = True
