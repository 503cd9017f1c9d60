"""Suggest next: going to the image that is most worth painting."""

from functools import partial

from napari_topicseg.pipeline.suggest import suggest
from napari_topicseg.workspace.context import Context
from napari_topicseg.workspace.segmenting.results import Results


class Suggestions:
    """An image that was suggested and left unpainted is passed over until all others have been."""

    def __init__(self, context: Context, results: Results) -> None:
        self.activity = context.activity()
        self._context, self._results = context, results
        self._passed: set[str] = set()

    @property
    def needs(self) -> str:
        painted, images = self._context.paint.snapshot.sheets, self._context.catalogue.images
        return "" if len(painted) < len(images) else "Every image has paint."

    def suggest(self) -> None:
        context = self._context
        context.paint.editing.emit()
        painted, problems = set(context.paint.snapshot.sheets), context.catalogue.problems
        images = [image for image in context.catalogue.images if image.name not in problems]
        if all(image.name in painted or image.name in self._passed for image in images):
            self._passed.clear()
        doubts = {name: result.doubt for name, result in self._results.of.items()}
        work = partial(suggest, images, painted, doubts, passed=frozenset(self._passed))
        self.activity.start("Choosing an image", work, self._go, workers=context.workers)

    def _go(self, name: str) -> None:
        self._passed.add(name)
        self._context.current.go(name)
