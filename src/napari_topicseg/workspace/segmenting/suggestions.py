"""Suggest next: going to the image, or the plane of a volume, that is most worth painting."""

from functools import partial

from napari_topicseg.pipeline.suggest import suggest
from napari_topicseg.workspace.images.current import Current
from napari_topicseg.workspace.jobs.jobs import Jobs
from napari_topicseg.workspace.painting.paint import Paint
from napari_topicseg.workspace.segmenting.results import Results


class Suggestions:
    """An image that was suggested and left unpainted is passed over until all others have been."""

    def __init__(self, current: Current, paint: Paint, results: Results, jobs: Jobs) -> None:
        self.activity = jobs.activity()
        self._current, self._catalogue = current, current.catalogue
        self._paint, self._results = paint, results
        self._passed: set[str] = set()

    @property
    def needs(self) -> str:
        painted, images = self._paint.snapshot.masks, self._catalogue.images
        return "" if len(painted) < len(images) else "Every image has paint."

    def suggest(self) -> None:
        self._paint.editing.emit()
        painted, problems = set(self._paint.snapshot.masks), self._catalogue.problems
        images = [image for image in self._catalogue.images if image.volume.name not in problems]
        if all(image.name in painted or image.name in self._passed for image in images):
            self._passed.clear()
        doubts = {name: result.doubt for name, result in self._results.of.items()}
        work = partial(suggest, images, painted, doubts, passed=frozenset(self._passed))
        self.activity.start("Choosing an image", work, self._go)

    def _go(self, name: str) -> None:
        self._passed.add(name)
        self._current.go(name)
