"""Which channels a model learns from, and finding them again in other images."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from napari_topicseg.collection.images.image import Image
from napari_topicseg.errors import TopicsegError, UnusableFile

_MOST_HEADERS = 200


@dataclass(frozen=True)
class ChannelChoice:
    """The name and the number from 1 of each chosen channel. With none, all are used.

    A name is empty, or a number 0, if the images that it was chosen in don't agree on it.
    """

    channels: tuple[tuple[str, int], ...] = ()
    measured: bool = False
    """Whether there are three, and they are not a picture's red, green and blue."""

    @classmethod
    def of(cls, given: str, images: Iterable[Image]) -> ChannelChoice:
        """`given` has names or numbers, with commas between them. The first images settle them."""
        sample: list[Image] = []
        for image in islice(images, _MOST_HEADERS):
            with suppress(UnusableFile):
                sample += [image] if image.channels else []
        words = [word.strip() for word in given.split(",") if word.strip()] if sample else []
        choice = cls(tuple(dict.fromkeys(_settled(word, sample) for word in words)))
        kinds: Counter[bool] = Counter()
        for image in sample:
            with suppress(UnusableFile):
                if len((picked := choice.pick(image)).channels) == 3:
                    kinds[picked.rgb] += 1
        return replace(choice, measured=kinds[False] > kinds[True])

    def pick(self, image: Image) -> Image:
        """The image with only these channels: by name if it names its own, and else by number."""
        if not self.channels:
            return image
        names, picked = _names(image), []
        for name, number in self.channels:
            by_name = bool(name) and (any(names) or not number)
            place = _place(name, names) if by_name else number
            if not 0 < place <= len(names):
                raise UnusableFile(
                    image.name, f"it has no channel {name if by_name else number}, {_only(image)}"
                )
            picked.append(place - 1)
        return replace(image, picked=tuple(picked))


def _settled(word: str, images: list[Image]) -> tuple[str, int]:
    """A name comes before a number, as channels are often named for their wavelengths."""
    named = [_names(image) for image in images]
    if places := {place for names in named if (place := _place(word, names))}:
        return word, places.pop() if len(places) == 1 else 0
    digits = word.casefold().removeprefix("channel ")
    number = int(digits) if digits.isdecimal() else 0
    if not (having := [names for names in named if 0 < number <= len(names)]):
        raise TopicsegError(f"{images[0].label} has no channel {word}, {_only(images[0])}.")
    name = next(filter(None, (names[number - 1] for names in having)), "")
    agreed = all(_place(name, names) == number for names in having if any(names))
    return name if agreed else "", number


def _names(image: Image) -> list[str]:
    return [channel.name for channel in replace(image, picked=()).stated_channels]


def _place(name: str, names: list[str]) -> int:
    """From 1, or 0 unless exactly one channel has that name."""
    places = [n for n, each in enumerate(names, 1) if each.casefold() == name.casefold()]
    return places[0] if len(places) == 1 else 0


def _only(image: Image) -> str:
    listed = (f"{n} ({name})" if name else str(n) for n, name in enumerate(_names(image), 1))
    return f"only {', '.join(listed)}"
