"""The recipes that we are measured against. Each trains on strokes and labels every pixel.

forest     scikit-image's multiscale features into a random forest, as in ilastik, Labkit and APOC
ilastik    ilastik's own engine: its 37 features and its forest, in an environment that has vigra
dinov2     DINOv2 tokens in float32, interpolated to pixels, into a logistic regression; on a GPU
           if torch finds one
convpaint  the Gaussian mode of napari-convpaint 1.2.0, in an environment that also has PyQt6

All use every core that the process may, as `topicseg` does. This file imports nothing of ours, so
that it runs in the peers' environments too. Images have 8 bits and one plane, but the two forests
also take volumes, as TIFFs of one channel.
"""

import argparse
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

THREADS = os.process_cpu_count()
MOST_SAMPLES = 20_000
FORESTS = ("forest", "ilastik")
SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")


def read_image(path, mode="RGB"):
    """uint8 H × W × channels, or a volume's stored values with one channel."""
    with Image.open(path) as image:
        if getattr(image, "n_frames", 1) > 1:
            return tifffile.imread(path)[..., None]
        return np.atleast_3d(np.array(image.convert(mode)))


def read_strokes(path):
    if path.suffix == ".tif":
        return tifffile.imread(path)
    with Image.open(path) as image:
        return np.array(image)


def each(function, items):
    """Map over all cores, with one BLAS thread a task."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(function, items))


def training_set(features_at, images, strokes):
    """The features and classes of up to `MOST_SAMPLES` painted pixels, drawn evenly."""
    painted = [np.argwhere(mask) for mask in strokes]
    share = min(1, MOST_SAMPLES / sum(map(len, painted)))
    rng = np.random.default_rng(0)
    places = [tuple(pixels[rng.random(len(pixels)) < share].T) for pixels in painted]
    features = each(lambda pair: features_at(*pair), zip(images, places, strict=True))
    classes = [mask[place] for mask, place in zip(strokes, places, strict=True)]
    return np.concatenate(features), np.concatenate(classes)


def forest_features(image):
    """float32 H × W × features: intensity, edges and texture of each channel, at five scales."""
    from skimage.feature import multiscale_basic_features

    # Images run side by side, so each keeps to one thread.
    return multiscale_basic_features(
        image, sigma_min=0.7, sigma_max=11.2, num_sigma=5, channel_axis=-1, workers=1
    )


def fit_forest(images, strokes, balanced=False):
    """From lists of H × W × channels images and of their masks, where 0 is unpainted."""
    from sklearn.ensemble import RandomForestClassifier

    samples = training_set(lambda image, place: forest_features(image)[place], images, strokes)
    weights = "balanced" if balanced else None
    forest = RandomForestClassifier(100, class_weight=weights, n_jobs=THREADS, random_state=0)
    return forest.fit(*samples).set_params(n_jobs=1)


def predict_forest(forest, image):
    features = forest_features(image)
    return forest.predict(features.reshape(-1, features.shape[-1])).reshape(image.shape[:-1])


def ilastik_features(image):
    """Every feature of ilastik's table, for each channel: six filters at 0.7 to 10 px."""
    import vigra
    from vigra import filters

    found = []
    for channel in np.moveaxis(image.astype(np.float32), -1, 0):
        channel = vigra.taggedView(np.ascontiguousarray(channel), "zyx"[-channel.ndim :])
        found.append(filters.gaussianSmoothing(channel, 0.3))
        for sigma in (0.7, 1, 1.6, 3.5, 5, 10):
            # Like ilastik, leave out a filter that is wider than the image.
            if 3.5 * sigma + 2 < min(channel.shape):
                smooth = filters.gaussianSmoothing(channel, sigma)
                found += [
                    smooth,
                    smooth - filters.gaussianSmoothing(channel, 0.66 * sigma),
                    filters.laplacianOfGaussian(channel, sigma),
                    filters.gaussianGradientMagnitude(channel, sigma),
                    filters.structureTensorEigenvalues(channel, sigma, sigma / 2),
                    filters.hessianOfGaussianEigenvalues(channel, sigma),
                ]
    return np.concatenate([np.asarray(f).reshape(*image.shape[:-1], -1) for f in found], axis=-1)


def fit_ilastik(images, strokes):
    """100 trees, shared among the cores as ilastik shares them."""
    from vigra.learning import RandomForest

    features, classes = training_set(lambda i, place: ilastik_features(i)[place], images, strokes)

    def fit(seed):
        forest = RandomForest(-(-100 // THREADS))
        forest.learnRF(features, classes.astype(np.uint32)[:, None], seed + 1)
        return forest

    return each(fit, range(THREADS)), np.unique(classes)


def predict_ilastik(fitted, image):
    (forests, classes), features = fitted, ilastik_features(image)
    rows = features.reshape(-1, features.shape[-1])
    votes = sum(np.asarray(forest.predictProbabilities(rows)) for forest in forests)
    return classes[votes.argmax(axis=1)].reshape(image.shape[:-1])


def dinov2_tokens(model, image):
    """Rows × columns × 384, from the image scaled by 1.4, to 728 px at most."""
    import cv2
    import torch

    scale = min(1.4, 728 / max(image.shape[:2]))
    rows, columns = (max(1, round(side * scale / 14)) for side in image.shape[:2])
    method = cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA
    picture = np.atleast_3d(cv2.resize(image, (columns * 14, rows * 14), interpolation=method))
    picture = (picture / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.inference_mode():
        batch = torch.from_numpy(picture).float().permute(2, 0, 1)[None]
        states = model(batch.to(model.device)).last_hidden_state
    return states[0, 1:].reshape(rows, columns, -1).cpu().numpy()


def fit_dinov2(images, strokes, balanced=False, cache=None):
    import torch
    from joblib import Memory
    from sklearn.linear_model import LogisticRegression
    from transformers import Dinov2Model

    torch.set_num_threads(1)
    model = Dinov2Model.from_pretrained("facebook/dinov2-small").eval()
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    tokens_of = partial(Memory(cache, verbose=0).cache(dinov2_tokens, ignore=["model"]), model)

    def tokens_at(image, place):
        tokens = torch.from_numpy(tokens_of(image)).permute(2, 0, 1)[None]
        where = (np.transpose(place[::-1]) + 0.5) / image.shape[1::-1] * 2 - 1
        where = torch.from_numpy(where).float()[None, None]
        sampled = torch.nn.functional.grid_sample(tokens, where, "bilinear", "border", False)
        return sampled[0, :, 0].T.numpy()

    linear = LogisticRegression(
        alpha=100, class_weight="balanced" if balanced else None, max_iter=300
    )
    return tokens_of, linear.fit(*training_set(tokens_at, images, strokes))


def predict_dinov2(fitted, image):
    """The classifier is linear, so interpolating its few scores equals interpolating the tokens."""
    import cv2

    tokens_of, linear = fitted
    scores = tokens_of(image) @ linear.coef_.T + linear.intercept_
    scores = cv2.resize(scores.astype(np.float32), image.shape[1::-1])
    return linear.classes_[scores.argmax(axis=2) if scores.ndim == 3 else (scores > 0).astype(int)]


def fit_convpaint(images, strokes):
    from napari_convpaint.convpaint_model import ConvpaintModel

    model = ConvpaintModel(fe_name="gaussian_features", channel_mode="rgb")
    model.train([np.moveaxis(image, 2, 0) for image in images], strokes)
    return model


def predict_convpaint(model, image):
    return model.segment(np.moveaxis(image, 2, 0))


def run(peer, images, labels, out, balanced=False, cache=None):
    """Train on the images that have a mask in `labels`, and write one for each in `out`."""
    paths = sorted(p for p in images.iterdir() if p.suffix.lower() in SUFFIXES)
    masks = {path.stem: path for path in labels.iterdir() if path.suffix in SUFFIXES}
    painted = [path for path in paths if path.stem in masks]
    if not painted:
        sys.exit(f"No image in {images} has a mask in {labels}.")
    # Three equal channels would triple the forest's work for nothing.
    grey = peer in FORESTS and not any(np.ptp(read_image(p), axis=-1).any() for p in painted)
    read = partial(read_image, mode="L" if grey else "RGB")
    fit, predict, over = {
        "forest": (partial(fit_forest, balanced=balanced), predict_forest, each),
        "ilastik": (fit_ilastik, predict_ilastik, each),
        "dinov2": (partial(fit_dinov2, balanced=balanced, cache=cache), predict_dinov2, each),
        # Convpaint's classifier spreads each image over the cores by itself.
        "convpaint": (fit_convpaint, predict_convpaint, map),
    }[peer]
    fitted = fit(list(map(read, painted)), [read_strokes(masks[p.stem]) for p in painted])
    out.mkdir(parents=True, exist_ok=True)

    def write(path):
        mask = predict(fitted, read(path)).astype(np.uint8)
        if mask.ndim == 3:
            tifffile.imwrite(out / f"{path.stem}.tif", mask, photometric="minisblack")
        else:
            Image.fromarray(mask).save(out / f"{path.stem}.png", compress_level=1)

    list(over(write, paths))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("peer", choices=[*FORESTS, "dinov2", "convpaint"])
    for folder in ("images", "labels", "out"):
        parser.add_argument(folder, type=Path)
    parser.add_argument("--balanced", action="store_true", help="weigh all classes equally")
    parser.add_argument("--cache", type=Path, help="keep DINOv2 tokens here, for untimed runs")
    parser.add_argument("--environment", type=Path, help="the environment that holds the peer")
    options = parser.parse_args()
    folders = options.images, options.labels, options.out
    if options.peer not in ("convpaint", "ilastik"):
        return run(options.peer, *folders, options.balanced, options.cache)
    if options.balanced:
        parser.error(f"{options.peer} has no class weights")
    if not options.environment:
        return run(options.peer, *folders)
    places = os.pathsep.join(str(options.environment / name) for name in ("bin", "Scripts", "."))
    python = shutil.which("python", path=places)
    if not python:
        parser.error(f"{options.environment} is not a Python environment")
    return subprocess.run([python, __file__, options.peer, *folders], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
