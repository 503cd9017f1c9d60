import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import gammaln, psi

from napari_topicseg.ldmrf.dirichlet import class_prior, digamma, fit_alpha


def test_digamma_matches_scipy():
    points = np.geomspace(1e-3, 1e7, 200)
    np.testing.assert_allclose([digamma(x) for x in points], psi(points), rtol=1e-8, atol=1e-8)


def test_class_prior_is_the_exponential_of_the_expected_log():
    gamma = np.array([0.5, 3, 40])
    logs = np.log(np.random.default_rng(0).dirichlet(gamma, 200_000)).mean(axis=0)
    prior = class_prior(gamma)
    np.testing.assert_allclose(prior / prior.max(), np.exp(logs - logs.max()), rtol=0.02)


@pytest.mark.parametrize("start", [1e-3, 0.1, 50.0])
@pytest.mark.parametrize("true", [(0.2, 0.5, 0.1, 1), (8, 3), (0.05,) * 9])
def test_newton_finds_what_a_generic_optimiser_does(true, start):
    gammas = 0.1 + 500 * np.random.default_rng(0).dirichlet(true, 60)
    logs = (psi(gammas) - psi(gammas.sum(axis=1, keepdims=True))).mean(axis=0)

    def loss(log_alpha):
        alpha = np.exp(log_alpha)
        return gammaln(alpha).sum() - gammaln(alpha.sum()) - (alpha - 1) @ logs

    best = np.exp(minimize(loss, np.zeros(len(true)), method="BFGS", jac="3-point", tol=1e-10).x)
    np.testing.assert_allclose(fit_alpha(gammas, np.full(len(true), start)), best, rtol=1e-3)


def test_alpha_is_recovered_from_its_own_draws():
    true = np.array([2, 0.7, 5])
    gammas = 1e7 * np.random.default_rng(0).dirichlet(true, 4000)
    np.testing.assert_allclose(fit_alpha(gammas, np.ones(3)), true, rtol=0.06)


@pytest.mark.parametrize("gammas", [[[900.0, 0.001]], [[1e6, 1e6]] * 3])
def test_alpha_stays_usable_when_images_are_all_alike(gammas):
    alpha = fit_alpha(np.array(gammas), np.full(2, 0.1))
    assert np.isfinite(alpha).all() and (alpha > 0).all()
