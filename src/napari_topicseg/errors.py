"""The errors that are meant for users to read."""


class TopicsegError(Exception):
    """Something that the user can put right. The message names the cause."""


class UnusableFile(TopicsegError):
    """One file can't be used. A job over many files names it and goes on with the rest."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name = name
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


class Cancelled(Exception):
    """The job was cancelled, and has stopped."""
