"""Results that are computed from other things, and the one rule for when they are out of date."""

from collections.abc import Callable


class Derived[Value]:
    """`key` stands for what `value` was computed from, and `inputs` gives the key as it is now.

    A job takes the key when it starts, so a change that is made while it runs is not missed.
    """

    def __init__(self, inputs: Callable[[], object]) -> None:
        self.inputs = inputs
        self.key: object = None
        self.value: Value | None = None

    @property
    def fresh(self) -> bool:
        return self.value is not None and self.key == self.inputs()

    @property
    def stale(self) -> bool:
        """With no value, it is neither fresh nor stale."""
        return self.value is not None and not self.fresh

    def set(self, key: object, value: Value | None) -> None:
        self.key, self.value = key, value

    def clear(self) -> None:
        self.set(None, None)
