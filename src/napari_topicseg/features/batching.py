"""Gathering the pictures of several threads into batches for one GPU."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from threading import Lock

import numpy as np

# This bounds the GPU's memory, at about 16,000 tokens.
_PIXELS_AT_ONCE = 3_200_000


class Batcher:
    """Threads take turns to call `run` on a stack of the waiting pictures that have one shape.

    Nothing waits for a batch to fill: it holds what came while the last one ran.
    """

    def __init__(self, run: Callable[[np.ndarray], np.ndarray]) -> None:
        self._run, self._turn = run, Lock()
        self._waiting: dict[Future[np.ndarray], np.ndarray] = {}

    def __call__(self, pictures: Sequence[np.ndarray]) -> list[np.ndarray]:
        own = {Future[np.ndarray](): picture for picture in pictures}
        self._waiting |= own
        for future in own:
            with self._turn:
                while not future.done():
                    self._run_oldest()
        return [future.result() for future in own]

    def _run_oldest(self) -> None:
        waiting = self._waiting.copy()
        shape = next(iter(waiting.values())).shape
        alike = [future for future, picture in waiting.items() if picture.shape == shape]
        batch = alike[: max(1, _PIXELS_AT_ONCE // (shape[0] * shape[1]))]
        try:
            results = self._run(np.stack([waiting[future] for future in batch]))
        except Exception as error:
            for future in batch:
                future.set_exception(error)
        else:
            for future, result in zip(batch, results, strict=True):
                future.set_result(result)
        for future in batch:
            del self._waiting[future]
