from itertools import combinations, product

import numpy as np
import pytest
from scipy.special import psi

from napari_topicseg.ldmrf.field import Field, clamp, potential_of

CLASSES = 3
EVEN = np.ones(CLASSES, np.float32)


def likelihoods(shape, seed=0):
    """Rows × columns × classes."""
    return np.random.default_rng(seed).uniform(0.05, 1, (*shape, CLASSES)).astype(np.float32)


def potts(shape, neighbours, sigma, mu=1):
    return Field.over(np.zeros((*shape, 1), np.float32), neighbours, sigma, mu, False)


def propagate(field, phi, prior=EVEN, sweeps=80, **options):
    return field.propagate(potential_of(np.log(phi)), prior, sweeps, **options).transpose(0, 2, 1)


def edges_of(shape, neighbours):
    sites = list(np.ndindex(shape))
    reach = 1.1 if neighbours == 4 else 1.5
    return [
        (i, j)
        for j, b in enumerate(sites)
        for i, a in enumerate(sites[:j])
        if np.hypot(a[0] - b[0], a[1] - b[1]) < reach
    ]


def enumerated(phi, neighbours, sigma):
    """Exact marginals, max-marginals and the likeliest labelling, from all labellings."""
    shape, flat = phi.shape[:2], phi.reshape(-1, CLASSES).astype(float)
    states = np.array(list(product(range(CLASSES), repeat=len(flat))))
    agreeing = sum(states[:, i] == states[:, j] for i, j in edges_of(shape, neighbours))
    weights = flat[np.arange(len(flat)), states].prod(axis=1) * np.exp(sigma * agreeing)
    held = weights[:, None, None] * (states[..., None] == np.arange(CLASSES))
    sums, maxima = (t / t.sum(axis=1, keepdims=True) for t in (held.sum(0), held.max(0)))
    return (
        sums.reshape(phi.shape),
        maxima.reshape(phi.shape),
        states[weights.argmax()].reshape(shape),
    )


def textbook(phi, neighbours, sigma, mu, combine):
    """Tree-reweighted messages with a full K × K table for each edge, damped, all at once."""
    flat, pairs = phi.reshape(-1, CLASSES).astype(float), edges_of(phi.shape[:2], neighbours)
    table = np.exp(sigma * np.eye(CLASSES) / mu)
    messages = {edge: np.ones(CLASSES) for i, j in pairs for edge in ((i, j), (j, i))}
    for _ in range(150):
        beliefs = flat.copy()
        for (_, j), message in messages.items():
            beliefs[j] *= message**mu
        new = {(i, j): combine(table * beliefs[i] / messages[j, i], 1) for i, j in messages}
        messages = {e: np.sqrt(messages[e] * new[e] / new[e].sum()) for e in messages}
    return (beliefs / beliefs.sum(axis=1, keepdims=True)).reshape(phi.shape)


@pytest.mark.parametrize("shape", [(1, 7), (7, 1), (1, 1), (1, 2)])
@pytest.mark.parametrize("sigma", [0.7, 2.5, -1.2])
@pytest.mark.parametrize("neighbours", [4, 8])
def test_chains_are_exact(shape, sigma, neighbours):
    for seed in range(3):
        phi, prior = likelihoods(shape, seed), np.array([1, 0.6, 0.8], np.float32)
        marginals, max_marginals, best = enumerated(phi * prior, neighbours, sigma)
        field = potts(shape, neighbours, sigma)
        np.testing.assert_allclose(propagate(field, phi, prior), marginals, atol=1e-4)
        found = propagate(field, phi, prior, maximise=True)
        np.testing.assert_allclose(found, max_marginals, atol=1e-4)
        np.testing.assert_array_equal(found.argmax(axis=2), best)


@pytest.mark.parametrize(("neighbours", "sigma"), [(4, 0.7), (4, -0.7), (8, 0.3), (8, -0.3)])
def test_tiny_grids_come_close(neighbours, sigma):
    agreement = []
    for seed in range(5):
        phi, field = likelihoods((3, 3), seed), potts((3, 3), neighbours, sigma)
        marginals, _, best = enumerated(phi, neighbours, sigma)
        assert abs(phi / phi.sum(axis=2, keepdims=True) - marginals).max() > 0.03
        np.testing.assert_allclose(propagate(field, phi), marginals, atol=0.01)
        agreement.append(propagate(field, phi, maximise=True).argmax(axis=2) == best)
    assert np.mean(agreement) > 0.85


@pytest.mark.parametrize("neighbours", [4, 8])
@pytest.mark.parametrize(("sigma", "mu"), [(0.3, 1), (0.3, 0.5), (-0.2, 0.5), (0.2, 0.25)])
def test_reweighted_marginals_match_the_textbook(neighbours, sigma, mu):
    phi = likelihoods((3, 4))
    found = propagate(potts((3, 4), neighbours, sigma, mu), phi)
    np.testing.assert_allclose(found, textbook(phi, neighbours, sigma, mu, np.sum), atol=2e-4)


@pytest.mark.parametrize(("neighbours", "sigma"), [(4, 0.1), (8, 0.05), (4, -0.1)])
def test_reweighted_max_marginals_match_the_textbook(neighbours, sigma):
    phi = likelihoods((3, 4))
    found = propagate(potts((3, 4), neighbours, sigma, 0.6), phi, maximise=True)
    np.testing.assert_allclose(found, textbook(phi, neighbours, sigma, 0.6, np.max), atol=1e-3)


def exact_in_a_volume(phi, sigma, spacing, neighbours=4):
    """Marginals and max-marginals from all labellings, with couplings that fall with distance."""
    sites, flat = np.array(list(np.ndindex(phi.shape[:-1]))), phi.reshape(-1, phi.shape[-1])
    states = np.indices([flat.shape[1]] * len(flat), np.int8).reshape(len(flat), -1)
    logs = sum(np.log(flat[i])[states[i]] for i in range(len(flat))).astype(float)
    for i, j in combinations(range(len(sites)), 2):
        apart = abs(sites[j] - sites[i])
        if apart.sum() == 1 or (neighbours == 8 and apart.tolist() == [0, 1, 1]):
            stretch = np.linalg.norm(apart * spacing) / np.linalg.norm(apart) / min(spacing)
            logs += sigma / stretch * (states[i] == states[j])
    held = np.exp(logs)[:, None, None] * (states.T[..., None] == np.arange(flat.shape[1]))
    return [(t / t.sum(1, keepdims=True)).reshape(phi.shape) for t in (held.sum(0), held.max(0))]


def volume(shape, sigma, spacing, neighbours=4):
    return Field.over(np.zeros((*shape, 1), np.float32), neighbours, sigma, 1, False, spacing)


@pytest.mark.parametrize("shape", [(6, 1, 1), (1, 6, 1), (1, 1, 6)])
@pytest.mark.parametrize("spacing", [(1, 1, 1), (3, 0.5, 0.8)])
def test_chains_along_any_axis_of_a_volume_are_exact(shape, spacing):
    phi, field = likelihoods(shape), volume(shape, 2.5, spacing)
    for maximise, exact in zip((False, True), exact_in_a_volume(phi, 2.5, spacing), strict=True):
        found = propagate(field, phi, maximise=maximise).reshape(phi.shape)
        np.testing.assert_allclose(found, exact, atol=1e-4)


@pytest.mark.parametrize("shape", [(2, 2, 2), (3, 3, 1), (2, 3, 2), (3, 2, 2)])
@pytest.mark.parametrize("spacing", [(1, 1, 1), (4, 1, 1), (1, 2, 2)])
@pytest.mark.parametrize(("neighbours", "error"), [(4, 0.01), (8, 0.03)])
def test_tiny_volumes_come_close(shape, spacing, neighbours, error):
    phi = likelihoods(shape)[..., :2]
    exact, _ = exact_in_a_volume(phi, 0.5, spacing, neighbours)
    found = propagate(volume(shape, 0.5, spacing, neighbours), phi, EVEN[:2]).reshape(phi.shape)
    assert abs(phi / phi.sum(axis=-1, keepdims=True) - exact).max() > 0.04
    np.testing.assert_allclose(found, exact, atol=error)


def test_planes_that_are_far_apart_are_labelled_alone():
    phi = likelihoods((3, 4, 5))
    found = propagate(volume((3, 4, 5), 0.7, (1e6, 1, 1)), phi).reshape(phi.shape)
    np.testing.assert_allclose(found, [propagate(potts((4, 5), 4, 0.7), p) for p in phi], atol=1e-4)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_boundary_in_a_volume_settles_on_the_colour_edge(axis):
    colours, evidence = np.zeros((9, 3, 4, 1), np.float32), np.zeros((9, 3, 4, 3), np.float32)
    colours[6:] = 1
    evidence[0, ..., 0] = evidence[-1, ..., 1] = 10
    colours, evidence = (np.moveaxis(each, 0, axis) for each in (colours, evidence))
    beliefs = Field.over(colours, 8, 1.5, 1, True).propagate(potential_of(evidence), EVEN, 60)
    np.testing.assert_array_equal(beliefs.argmax(axis=1).ravel(), colours.ravel())


def test_a_part_of_a_volume_is_the_field_on_its_sites():
    phi = likelihoods((2, 3, 4))
    band = volume((5, 6, 7), 0.7, (2, 1, 1), 8).part(np.s_[1:3, 2:5, 1:5])
    alone = volume((2, 3, 4), 0.7, (2, 1, 1), 8)
    np.testing.assert_allclose(propagate(band, phi), propagate(alone, phi), atol=1e-6)


def test_no_coupling_is_variational_lda():
    phi, alpha = likelihoods((5, 6)) ** 3, np.array([0.1, 0.5, 1.0])
    gamma = alpha + 10
    for _ in range(500):
        beliefs = phi * np.exp(psi(gamma))
        beliefs /= beliefs.sum(axis=2, keepdims=True)
        gamma = alpha + beliefs.sum(axis=(0, 1))
    found = potts((5, 6), 8, 0).infer(potential_of(np.log(phi)), alpha, 400)
    np.testing.assert_allclose(found.gamma, gamma, atol=1e-3)
    np.testing.assert_allclose(found.beliefs.transpose(0, 2, 1), beliefs, atol=1e-4)


def test_the_e_step_ends_where_beliefs_and_proportions_agree():
    phi, alpha = likelihoods((1, 7)) ** 3, np.full(CLASSES, 2.0)
    found = potts((1, 7), 4, 0.7).infer(potential_of(np.log(phi)), alpha, 200)
    beliefs, gamma = found.beliefs, found.gamma
    marginals, _, _ = enumerated(phi * np.exp(psi(gamma)), 4, 0.7)
    np.testing.assert_allclose(beliefs.transpose(0, 2, 1), marginals, atol=1e-4)
    np.testing.assert_allclose(gamma, alpha + marginals.sum(axis=(0, 1)), atol=1e-3)


def test_clamping_is_conditioning():
    phi, classes = likelihoods((1, 7)), np.array([[-1, 2, -1, -1, -1, 0, -1]])
    potential = potential_of(np.log(phi))
    clamp(potential, classes)
    phi[0, 1], phi[0, 5] = (0, 0, 1), (1, 0, 0)
    found = potts((1, 7), 4, 1.5).propagate(potential, EVEN, 20).transpose(0, 2, 1)
    np.testing.assert_allclose(found, enumerated(phi, 4, 1.5)[0], atol=1e-4)


@pytest.mark.parametrize(("sigma", "mu"), [(1.5, 1), (5, 1), (5, 0.25), (-5, 1), (-5, 0.25)])
@pytest.mark.parametrize("maximise", [False, True])
def test_a_clamped_site_holds_against_anything(sigma, mu, maximise):
    potential = potential_of(np.tile(np.float32([0, -1e4, -1e4]), (5, 5, 1)))
    classes = np.full((5, 5), -1)
    classes[2, 2] = 1
    clamp(potential, classes)
    prior = np.float32([1, 1e-8, 1e-8])
    found = potts((5, 5), 8, sigma, mu).propagate(potential, prior, 6, maximise=maximise)
    assert found[2, 1, 2] > 0.999
    np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-4)


@pytest.mark.parametrize("turned", [False, True])
def test_a_boundary_settles_on_the_colour_edge(turned):
    colours, evidence = np.zeros((6, 12, 1), np.float32), np.zeros((6, 12, CLASSES), np.float32)
    colours[:, 8:] = 1
    evidence[:, 0, 0] = evidence[:, -1, 1] = 10
    if turned:
        colours, evidence = colours.transpose(1, 0, 2), evidence.transpose(1, 0, 2)
    beliefs = Field.over(colours, 4, 2, 1, True).propagate(potential_of(evidence), EVEN, 60)
    np.testing.assert_array_equal(beliefs.argmax(axis=1), colours[..., 0])
