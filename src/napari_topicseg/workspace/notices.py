"""Things that the user should know about the folder, kept until they are dismissed."""

from collections.abc import Mapping, Sequence

from psygnal import Signal


class Notices:
    changed = Signal()

    def __init__(self) -> None:
        self.texts: list[str] = []

    def add(self, text: str) -> None:
        if text not in self.texts:
            self.texts.append(text)
            self.changed.emit()

    def dismiss(self) -> None:
        """Drop the oldest."""
        del self.texts[:1]
        self.changed.emit()


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def some_of(names: Sequence[str], most: int = 3) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def skipped_files(reasons: Mapping[str, str], most: int) -> str:
    """A sentence for each of the first, and one for the rest."""
    told = [f"{name} was skipped: {why.rstrip('.')}." for name, why in [*reasons.items()][:most]]
    rest = len(reasons) - most
    return " ".join([*told, f"So were {rest:,} more."] if rest > 0 else told)
