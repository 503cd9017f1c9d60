"""The settings of discovery, and its presets."""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import BeforeValidator, Field, field_validator

from napari_topicseg.runtime.settings import DEFAULT_BACKBONE, Channels, Settings, Several

WordKind = Literal[
    "regions",
    "small_sift",
    "wide_sift",
    "widest_sift",
    "colour",
    "texture",
    "colour_texture",
    "dinov2",
]
FORMAT_1_NAMES = {"colour_texture": "context", "small_sift": "sift"}
"""The kinds that files and settings of format 1 store under other names."""


def _current_name(stored: object) -> object:
    return next((kind for kind, name in FORMAT_1_NAMES.items() if name == stored), stored)


class Cut(NamedTuple):
    """One segmentation: into `k` segments, of the image seen at `scale` pixels across."""

    k: int
    scale: int


class DiscoverSettings(Settings):
    """How a collection is cut into segments, described by words, and sorted into topics."""

    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {
            "segments": (3, 5, 7, 9),
            "words": ("regions",),
            "vocabulary_size": 2000,
            "damp_repeats": False,
            "solver": "gibbs",
            "sweeps": 100,
            "restarts": 1,
            "wholeness": 0,
        },
        "deep": {
            "deep_boundaries": True,
            "words": ("dinov2",),
            "vocabulary_size": 300,
            "doc_topic_prior": 5,
            "restarts": 1,
            "spare_topics": 0.2,
        },
    }

    topics: int = Field(
        default=25, ge=1, le=200, title="Topics", description="How many kinds of thing to look for."
    )
    channels: Channels = ""
    thing_size: int = Field(
        default=0,
        ge=0,
        le=100_000,
        title="Size of things",
        description="About how many pixels across the things to find are. 0 measures it. "
        "It is not used if you choose the words, segments or scales.",
    )
    segmentation: Literal["multiple", "single", "none"] = Field(
        default="multiple",
        title="Segmentation",
        description="The baselines use only the middle segmentation, or whole images.",
    )
    segments: Several[Annotated[int, Field(ge=2, le=100)]] = Field(
        default=(3, 5, 9, 16),
        min_length=1,
        max_length=16,
        title="Segments (K)",
        description="Each image is cut into each of these numbers of segments, at each scale.",
    )
    scales: Several[Annotated[int, Field(ge=10, le=1024)]] = Field(
        default=(50, 100, 150),
        min_length=1,
        max_length=8,
        title="Scales",
        description="The sizes at which boundaries are found, in pixels across.",
    )
    detail: int = Field(
        default=320,
        ge=64,
        le=1024,
        title="Detail",
        description="Larger images are scaled down to this many pixels across to describe them.",
    )
    deep_boundaries: bool = Field(
        default=False,
        title="Deep boundaries",
        description="Find boundaries with DINOv2 features too.",
    )
    words: Several[Annotated[WordKind, BeforeValidator(_current_name)]] = Field(
        default=("colour", "colour_texture", "small_sift", "texture", "wide_sift", "widest_sift"),
        min_length=1,
        title="Words",
        description="The kinds of visual word. Regions are affine-covariant, and the rest dense.",
    )
    vocabulary_size: int = Field(
        default=6000,
        ge=10,
        le=10000,
        title="Vocabulary size",
        description="The number of visual words, of all kinds together.",
    )
    vocabulary: str = Field(
        default="",
        title="Vocabulary file",
        description="Reuse the vocabulary that an earlier discovery saved, and learn none.",
    )
    damp_repeats: bool = Field(
        default=True,
        title="Damp repeats",
        description="Count a word by the square root of its number.",
    )
    solver: Literal["variational", "gibbs", "plsa"] = Field(
        default="variational",
        title="Topic model",
        description="LDA by collapsed variational Bayes or by Gibbs sampling, or pLSA.",
    )
    doc_topic_prior: float = Field(
        default=0.5,
        ge=1e-3,
        le=100,
        title="α",
        description="Higher lets a segment mix more topics.",
    )
    topic_word_prior: float = Field(
        default=0.5,
        ge=1e-3,
        le=100,
        title="β",
        description="Higher spreads a topic over more words.",
    )
    sweeps: int = Field(
        default=30,
        ge=1,
        le=10000,
        title="Sweeps",
        description="Passes of the solver over the segments.",
    )
    restarts: int = Field(
        default=2,
        ge=1,
        le=100,
        title="Restarts",
        description="Fit this often, and keep the likeliest fit.",
    )
    spare_topics: float = Field(
        default=0,
        ge=0,
        le=3,
        title="Spare topics",
        description="Fit this share more topics than asked for, and then merge the duplicates.",
    )
    wholeness: float = Field(
        default=0.2,
        ge=0,
        le=10,
        title="Wholeness",
        description="How far whole objects are ranked above fragments. 0 goes by words alone.",
    )
    backbone: str = Field(
        default=DEFAULT_BACKBONE,
        title="DINOv2 model",
        description="A name on the model hub, or a folder that holds the model.",
    )

    @field_validator("vocabulary", "backbone", mode="before")
    @classmethod
    def _path_as_text(cls, value: object) -> str:
        return str(value or "")

    @property
    def cuts(self) -> tuple[Cut, ...]:
        """The segmentations of an image of large things, scale by scale."""
        if self.segmentation == "none":
            return (Cut(1, self.detail),)
        if self.segmentation == "single":
            return (Cut(*(row[(len(row) - 1) // 2] for row in (self.segments, self.scales))),)
        return tuple(Cut(k, scale) for scale in self.scales for k in self.segments)

    @property
    def adaptive(self) -> bool:
        """Whether topics are refined and grouped, as with the words of `standard` or `deep`."""
        own = (type(self).model_fields["words"].default, self.PRESETS["deep"]["words"])
        return self.segmentation == "multiple" and self.words in own

    @property
    def finds_scale(self) -> bool:
        """Whether the size of the things decides the cuts. The user's own cuts are kept."""
        fields = type(self).model_fields
        return self.adaptive and all(
            getattr(self, name) == fields[name].default for name in ("segments", "scales")
        )

    @property
    def priors(self) -> tuple[float, float]:
        """α and β. A trace keeps pLSA from dividing by zero, and from slow denormal numbers."""
        lda = self.solver != "plsa"
        return (self.doc_topic_prior, self.topic_word_prior) if lda else (1e-8, 1e-8)

    @property
    def deep_words(self) -> bool:
        return "dinov2" in self.words

    @property
    def needs_backbone(self) -> bool:
        return self.deep_boundaries or self.deep_words
