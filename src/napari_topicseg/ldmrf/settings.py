"""The settings of training, and its presets."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from napari_topicseg.runtime.settings import DEFAULT_BACKBONE, Channels, Settings, Several

ModalityName = Literal[
    "sift",
    "hue",
    "opponent",
    "location",
    "context",
    "detail",
    "contrast",
    "pixel",
    "dinov2",
    "dinov2_detail",
    "curvature",
    "position",
]


class TrainSettings(Settings):
    """Which evidence LDMRF uses, how it smooths, and how it learns from unpainted images."""

    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {
            "modalities": ("sift", "hue", "opponent", "location"),
            "tune": False,
            "step": 10,
            "coupling": 0.7,
            "follow_edges": False,
            "alpha": 0.1,
            "learn_alpha": True,
            "rounds": 2,
        },
        "deep": {
            "modalities": ("context", "detail", "contrast", "pixel", "dinov2", "dinov2_detail"),
            "rounds": 1,
        },
    }

    channels: Channels = ""
    modalities: Several[ModalityName] = Field(
        ("context", "detail", "contrast", "pixel"),
        min_length=1,
        title="Modalities",
        description="The kinds of evidence. The first four are the paper's visual words.",
    )
    tune: bool = Field(
        True,
        title="Tune on the paint",
        description="Choose the scale and the modalities' weights by testing on paint that is held "
        "out, and suit the smoothing and the class proportions to the images.",
    )
    reduction: int = Field(
        0,
        ge=0,
        le=64,
        title="Reduce images",
        description="Work on images this many times smaller. 0 leaves it to tuning.",
    )
    step: Literal[4, 8, 10, 16, 20] = Field(
        8, title="Patch spacing", description="Pixels between patches, which are twice as wide."
    )
    location_cells: int = Field(
        10,
        ge=1,
        le=20,
        title="Location cells",
        description="The location modality divides the image into this many cells each way.",
    )
    neighbours: Literal[4, 8] = Field(
        8, title="Neighbours", description="How many neighbours each patch is coupled to."
    )
    coupling: float = Field(
        1.5,
        ge=-5,
        le=5,
        title="Smoothing (σ)",
        description="How much neighbours prefer one class. 0 is plain LDA. Below 0 they differ.",
    )
    edge_appearance: float = Field(
        1.0,
        ge=0.25,
        le=1,
        title="Edge appearance (µ)",
        description="The tree-reweighting of belief propagation. 1 is loopy belief propagation.",
    )
    follow_edges: bool = Field(
        True,
        title="Follow edges",
        description="Smooth less across edges, and label each pixel. Otherwise a pixel takes the "
        "class of the nearest patch.",
    )
    alpha: float = Field(
        1.0,
        ge=1e-3,
        le=1000,
        title="α",
        description="The prior on an image's class proportions. Lower expects fewer classes in it.",
    )
    learn_alpha: bool = Field(
        False, title="Learn α", description="Start from that α, and learn one for each class."
    )
    rounds: int = Field(
        3,
        ge=0,
        le=50,
        title="EM rounds",
        description="Rounds of learning from what isn't painted. 0 learns from the paint alone.",
    )
    backbone: str = Field(
        DEFAULT_BACKBONE,
        title="DINOv2 model",
        description="A name on the model hub, or a folder that holds the model.",
    )
