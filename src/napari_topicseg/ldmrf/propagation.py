"""Tree-reweighted belief propagation on a Potts grid (Wainwright, Jaakkola and Willsky).

With edge appearance probability µ, site i has the belief b = φ · Π m^µ over its incoming messages,
and tells its neighbour j

    m(z) = Σ_y exp(σ [y = z] / µ) · b(y) / m_ji(y),

with max in place of Σ for max-product. µ = 1 is loopy belief propagation. For a Potts edge the sum
is a constant plus one term, so a message costs O(K). Arrays are laid out with a row's sites
innermost, so that the loops vectorise however few classes there are. They index whole arrays,
since making a view of a short row costs more than the work on it.

The lattice is rows × columns. Its `offsets` lead to the neighbours as (down, right), and direction
d ^ 1 is the opposite of d. A volume's planes are laid one below the other.
"""

import numpy as np

from napari_topicseg.runtime.kernel import kernel

_ONE = np.float32(1)
_TINY = np.float32(1e-30)
_WEAKEST_MESSAGE = np.float32(1e-4)


@kernel
def blank_messages(rows: int, offsets: np.ndarray, classes: int, columns: int) -> np.ndarray:
    """`messages[y + rim, d, k, x + 1]` reaches site (y, x) from direction d. The rim is scratch."""
    rim = offsets[:, 0].max() if len(offsets) else 0
    return np.ones((rows + 2 * rim, len(offsets), classes, columns + 2), np.float32)


@kernel
def sweep(
    potential: np.ndarray,
    prior: np.ndarray,
    offsets: np.ndarray,
    bonus: np.ndarray,
    appearance: float,
    maximise: bool,
    upwards: bool,
    messages: np.ndarray,
    beliefs: np.ndarray,
) -> None:
    """Visit each row once: refresh its `beliefs`, and send its `messages`.

    `potential` and `beliefs` are rows × classes × columns, and φ is `potential` times the class's
    `prior`. `bonus` is rows × directions × columns, and holds exp(σ / µ) for each edge.
    """
    rows, classes, columns = potential.shape
    rim = (len(messages) - rows) // 2
    cavity = np.empty((classes, columns), np.float32)
    total, second = np.empty(columns, np.float32), np.empty(columns, np.float32)
    for visit in range(rows):
        y = rows - 1 - visit if upwards else visit
        _believe(potential, prior, messages, y, rim, appearance, beliefs, total)
        for d in range(bonus.shape[1]):
            for x in range(columns):
                total[x] = 0
            for k in range(classes):
                for x in range(columns):
                    cavity[k, x] = beliefs[y, k, x] / messages[y + rim, d, k, x + 1]
                    total[x] += cavity[k, x]
            row, shift = y + rim + offsets[d, 0], np.uint64(1 + offsets[d, 1])
            if maximise:
                _send_max(cavity, bonus[y, d], messages[row, d ^ 1], shift, total, second)
                continue
            for x in range(columns):
                total[x] = (bonus[y, d, x] - _ONE) / total[x]
            for k in range(classes):
                for x in range(columns):
                    message = max(_ONE + total[x] * cavity[k, x], _WEAKEST_MESSAGE)
                    messages[row, d ^ 1, k, np.uint64(x) + shift] = message


@kernel
def _believe(
    potential: np.ndarray,
    prior: np.ndarray,
    messages: np.ndarray,
    y: int,
    rim: int,
    appearance: float,
    beliefs: np.ndarray,
    total: np.ndarray,
) -> None:
    _, classes, columns = potential.shape
    for x in range(columns):
        total[x] = _TINY
    for k in range(classes):
        share = prior[k]
        for x in range(columns):
            beliefs[y, k, x] = potential[y, k, x] * share
        for d in range(messages.shape[1]):
            if appearance == 1:
                for x in range(columns):
                    beliefs[y, k, x] *= messages[y + rim, d, k, x + 1]
            else:
                for x in range(columns):
                    beliefs[y, k, x] *= messages[y + rim, d, k, x + 1] ** np.float32(appearance)
        for x in range(columns):
            total[x] += beliefs[y, k, x]
    for k in range(classes):
        for x in range(columns):
            # The floor keeps later products clear of denormal numbers, which are slow.
            beliefs[y, k, x] = max(beliefs[y, k, x] / total[x], np.float32(1e-20))


@kernel
def _send_max(
    cavity: np.ndarray,
    bonus: np.ndarray,
    target: np.ndarray,
    shift: np.uint64,
    best: np.ndarray,
    second: np.ndarray,
) -> None:
    classes, columns = cavity.shape
    best[:] = _TINY
    second[:] = _TINY
    for k in range(classes):
        for x in range(columns):
            second[x] = max(second[x], min(best[x], cavity[k, x]))
            best[x] = max(best[x], cavity[k, x])
    for k in range(classes):
        for x in range(columns):
            rival = second[x] if cavity[k, x] == best[x] else best[x]
            message = max(bonus[x] * cavity[k, x], rival) / best[x]
            target[k, np.uint64(x) + shift] = max(message, _WEAKEST_MESSAGE)
