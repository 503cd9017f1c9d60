"""What a model stores about a class that is counted as objects."""

from pydantic import Field

from napari_topicseg.collection.limits import MOST_CLASSES
from napari_topicseg.runtime.archive import Schema


class ObjectClass(Schema):
    """The class with mask value `value` is counted as objects."""

    value: int = Field(ge=1, le=MOST_CLASSES)
