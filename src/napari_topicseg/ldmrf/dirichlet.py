"""The Dirichlet prior on each image's class proportions θ (Blei, Ng and Jordan, 2003)."""

import numpy as np

from napari_topicseg.runtime.kernel import kernel

_LEAST_ALPHA, _MOST_ALPHA = 1e-3, 1e3


@kernel
def digamma(x: float) -> float:
    """ψ(x), which kernels can't take from SciPy: a recurrence, then the asymptotic series."""
    result = 0.0
    while x < 6:
        result -= 1 / x
        x += 1
    square = 1 / (x * x)
    return result + np.log(x) - 0.5 / x - square * (1 / 12 - square * (1 / 120 - square / 252))


@kernel
def class_prior(gamma: np.ndarray) -> np.ndarray:
    """exp E[log θ] under Dirichlet(γ), up to a factor. It multiplies each site's likelihood."""
    logs = np.array([digamma(each) for each in gamma])
    return np.exp(np.maximum(logs - logs.max(), -20)).astype(np.float32)


def fit_alpha(gammas: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """The α that best explains images × classes variational parameters, by Newton's method.

    The Hessian is a diagonal plus a constant, so each step costs O(K).
    """
    from scipy.special import polygamma, psi

    expected_logs = (psi(gammas) - psi(gammas.sum(axis=1, keepdims=True))).mean(axis=0)
    for _ in range(100):
        gradient = psi(alpha.sum()) - psi(alpha) + expected_logs
        diagonal, constant = -polygamma(1, alpha), polygamma(1, alpha.sum())
        shift = (gradient / diagonal).sum() / (1 / constant + (1 / diagonal).sum())
        step = (gradient - shift) / diagonal
        step /= max(1, 2 * (step / alpha).max())
        before, alpha = alpha, np.clip(alpha - step, _LEAST_ALPHA, _MOST_ALPHA)
        if np.allclose(alpha, before, rtol=1e-7):
            break
    return alpha
