"""What each topic looks like at a single site: a Gaussian, with one covariance for all topics.

Segments place a topic only as well as they are cut. This evidence moves its borders to the pixel,
and EM on it takes the mixtures out of the topics.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from napari_topicseg.discovery.atoms import region_sums
from napari_topicseg.discovery.scale import Scale
from napari_topicseg.discovery.small_words import relative_detail, relative_tokens
from napari_topicseg.features.channels import resize
from napari_topicseg.features.deep import unit_tokens
from napari_topicseg.features.descriptors import DESCRIPTORS
from napari_topicseg.features.grid import interpolate
from napari_topicseg.features.view import View
from napari_topicseg.runtime.job import Job

ROUNDS = 12
AXES = 48
"""The principal axes that are kept of the detail, and of the tokens."""
PLAIN_WEIGHT = 0.15
"""The power of the evidence of detail alone, for large things: a site shows little of a cow."""
# The tokens' axes together have the variance of this many features of detail.
_TOKEN_VARIANCE = 14
# How many of a topic's standard deviations one unit along those axes is worth.
_TOKEN_SPREADS = 2.5
_RIDGE, _LEAST_RIDGE = 0.3, 0.03


class SiteFeatures(NamedTuple):
    """`detail` is sites × features. `tokens` has a width of 0 if there is no backbone."""

    detail: np.ndarray
    tokens: np.ndarray


def describe_sites(view: View, scale: Scale | None, deep: bool) -> SiteFeatures:
    """The tokens are left on their own grid, as rows × columns × width."""
    groups = view.derived(relative_detail, scale.faint) if scale else None
    detail = np.hstack(groups or DESCRIPTORS["detail"].groups(view))
    if not deep:
        return SiteFeatures(detail, np.zeros((1, 1, 0), np.float32))
    return SiteFeatures(detail, relative_tokens(view) if scale else unit_tokens(view))


def sample_sites(
    view: View, features: SiteFeatures, atoms: np.ndarray | None, chosen: np.ndarray
) -> SiteFeatures:
    """A row for each `chosen` site. Given the `atoms` of all sites, it has its atom's means."""
    detail, tokens = features
    places = [at.ravel() * side for at, side in zip(view.places(), tokens.shape, strict=False)]
    if atoms is None:
        return SiteFeatures(detail[chosen], interpolate(tokens, *(at[chosen] for at in places)))
    own = atoms.ravel()[chosen]
    return SiteFeatures(
        *(atom_means(of, atoms)[own] for of in (detail, interpolate(tokens, *places)))
    )


def atom_means(of_sites: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """Atoms × columns, from a row for each site and the sites' map of atoms."""
    areas = np.maximum(np.bincount(atoms.ravel()), 1).astype(np.float32)
    planes = of_sites.reshape(*atoms.shape, of_sites.shape[-1])
    return region_sums(atoms, planes, len(areas)) / areas[:, None]


class Appearance(NamedTuple):
    """The weights, features × topics, of a log-evidence that is linear in the features."""

    of_detail: np.ndarray
    of_tokens: np.ndarray
    bias: np.ndarray

    def evidence(self, features: SiteFeatures, counts: tuple[int, int]) -> np.ndarray:
        """Rows × columns × topics, for a lattice with these `counts` of sites."""
        evidence = (features.detail @ self.of_detail + self.bias).reshape(*counts, -1)
        if len(self.of_tokens):
            evidence += resize(features.tokens @ self.of_tokens, counts)
        return evidence


class Learned(NamedTuple):
    """An appearance, the topics' `means` in units of their spread, and the sample's `beliefs`."""

    appearance: Appearance
    means: np.ndarray
    beliefs: np.ndarray


def learn_appearance(sample: SiteFeatures, prior: np.ndarray, small: bool, job: Job) -> Learned:
    """By EM on a sample of sites, each of which keeps the log `prior` that its segments give it.

    `small` says whether the things are small.
    """
    deep = bool(sample.tokens.shape[1])
    weight = 1 if small or deep else PLAIN_WEIGHT
    detail_mean, token_mean = sample.detail.mean(axis=0), sample.tokens.mean(axis=0)
    gains = 1 / (sample.detail.std(axis=0) + 1e-6)
    detail_axes = gains[:, None] * _leading_axes((sample.detail - detail_mean) * gains)
    token_axes = _leading_axes(sample.tokens - token_mean)
    tokens = (sample.tokens - token_mean) @ token_axes
    token_gain = np.sqrt(_TOKEN_VARIANCE / (tokens.var(axis=0).sum() + 1e-12))
    features = np.hstack([(sample.detail - detail_mean) @ detail_axes, tokens * token_gain])
    first_token = detail_axes.shape[1]
    second_moments = features.T @ features / len(features)
    identity = np.eye(features.shape[1])
    evidence = prior
    for _ in job.steps("Learning what the topics look like", ROUNDS):
        # The doubling stands in for the field, in which neighbours bear each other out.
        beliefs = softmax(2 * np.maximum(evidence - evidence.max(axis=1)[:, None], -15), axis=1)
        sizes = beliefs.sum(axis=0)
        means = beliefs.T @ features / sizes[:, None]
        within = second_moments - (means.T * sizes) @ means / len(features)
        weights = weight * np.linalg.solve(within + _RIDGE * identity, means.T).astype(np.float32)
        bias = -(means.T * weights).sum(axis=0) / 2
        evidence = prior + features @ weights + bias
    of_detail = detail_axes @ weights[:first_token]
    of_tokens = token_gain * token_axes @ weights[first_token:]
    bias -= detail_mean @ of_detail + token_mean @ of_tokens
    if deep and not small:
        # Tokens are alike where things are of one kind, and whitening would undo that.
        places = means[:, first_token:] * _TOKEN_SPREADS
    else:
        places = np.linalg.solve(np.linalg.cholesky(within + _LEAST_RIDGE * identity), means.T).T
    return Learned(Appearance(of_detail, of_tokens, bias), places, beliefs)


def _leading_axes(centred: np.ndarray) -> np.ndarray:
    """Features × at most `AXES`."""
    return np.linalg.eigh(centred.T @ centred)[1][:, -AXES:]
