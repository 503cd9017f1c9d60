"""Tree-reweighted belief propagation on a Potts grid (Wainwright, Jaakkola and Willsky).

With edge appearance probability µ, site i has the belief b = φ · Π m^µ over its incoming messages,
and tells its neighbour j

    m(z) = Σ_y exp(σ [y = z] / µ) · b(y) / m_ji(y),

with max in place of Σ for max-product. µ = 1 is loopy belief propagation. For a Potts edge the sum
is a constant plus one term, so a message costs O(K). Arrays are laid out with a row's sites
innermost, so that the loops vectorise however few classes there are.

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
    scratch = np.empty((2, columns), np.float32)
    for visit in range(rows):
        y = rows - 1 - visit if upwards else visit
        _believe(potential[y], prior, messages[y + rim], appearance, beliefs[y], scratch[0])
        for d in range(bonus.shape[1]):
            for k in range(classes):
                for x in range(columns):
                    cavity[k, x] = beliefs[y, k, x] / messages[y + rim, d, k, x + 1]
            target = messages[y + rim + offsets[d, 0], d ^ 1]
            shift = np.uint64(1 + offsets[d, 1])
            if maximise:
                _send_max(cavity, bonus[y, d], target, shift, scratch[0], scratch[1])
            else:
                _send_sum(cavity, bonus[y, d], target, shift, scratch[0])


@kernel
def _believe(
    potential: np.ndarray,
    prior: np.ndarray,
    incoming: np.ndarray,
    appearance: float,
    belief: np.ndarray,
    total: np.ndarray,
) -> None:
    classes, columns = potential.shape
    total[:] = _TINY
    for k in range(classes):
        for x in range(columns):
            belief[k, x] = potential[k, x] * prior[k]
        for d in range(len(incoming)):
            if appearance == 1:
                for x in range(columns):
                    belief[k, x] *= incoming[d, k, x + 1]
            else:
                for x in range(columns):
                    belief[k, x] *= incoming[d, k, x + 1] ** np.float32(appearance)
        for x in range(columns):
            total[x] += belief[k, x]
    for k in range(classes):
        for x in range(columns):
            # The floor keeps later products clear of denormal numbers, which are slow.
            belief[k, x] = max(belief[k, x] / total[x], np.float32(1e-20))


@kernel
def _send_sum(
    cavity: np.ndarray, bonus: np.ndarray, target: np.ndarray, shift: np.uint64, gain: np.ndarray
) -> None:
    classes, columns = cavity.shape
    gain[:] = 0
    for k in range(classes):
        for x in range(columns):
            gain[x] += cavity[k, x]
    for x in range(columns):
        gain[x] = (bonus[x] - _ONE) / gain[x]
    for k in range(classes):
        for x in range(columns):
            target[k, np.uint64(x) + shift] = max(_ONE + gain[x] * cavity[k, x], _WEAKEST_MESSAGE)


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
