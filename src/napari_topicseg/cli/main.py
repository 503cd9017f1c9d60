"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

import json
import sys
import traceback
from pathlib import Path
from typing import Annotated, Any

import typer

import napari_topicseg as topicseg
from napari_topicseg.cli import options as o
from napari_topicseg.cli.process import print_any_name
from napari_topicseg.cli.running import NOTHING_DONE, command, finish, on_images, plain_errors
from napari_topicseg.errors import TopicsegError

app = typer.Typer(
    help="Turn a folder of images into segmentations. With no command, open napari on the last "
    "folder, or on the sample.",
    epilog="Exit status: 0 done, 1 done but some files were skipped, 2 nothing done.",
    context_settings={"help_option_names": ["-h", "--help"]},
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback(invoke_without_command=True)
def start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the release.")] = False,
) -> None:
    if version:
        from importlib import metadata

        typer.echo(metadata.version("napari-topicseg"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        _launch(None, None, None)


@app.command("open")
def open_folder(
    folder: Annotated[Path, typer.Argument(help="A folder of images, or one file.", exists=True)],
    truth: Annotated[Path | None, typer.Option(metavar="DIR", help="True masks.")] = None,
    project: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep paint and results here.")
    ] = None,
    axes: o.Axes = None,
    spacing: o.Spacing = None,
) -> None:
    """Open a folder, a file or a Zarr store in napari."""
    _launch(folder, truth, project, axes, spacing)


def _launch(
    folder: Path | None,
    truth: Path | None,
    project: Path | None,
    axes: str | None = None,
    spacing: str | None = None,
) -> None:
    with plain_errors():
        from napari_topicseg.collection.images.dataset import Overrides
        from napari_topicseg.gui.launch import launch

        launch(folder, truth, project, Overrides.parse(axes, spacing))


@app.command()
@on_images()
def discover(
    images: o.Images,
    out: o.Out,
    topics: Annotated[
        int, typer.Option(metavar="N", help="How many kinds of thing to look for.")
    ] = 25,
    top: Annotated[
        int, typer.Option(min=1, metavar="N", help="Masks to write for each topic.")
    ] = 20,
    preset: o.Preset = "standard",
    seed: o.Seed = 0,
    channels: o.Channels = "",
    changes: o.Changes = None,
    **shared: Any,
) -> list[object]:
    """Find and rank recurring things, with no labels."""
    settings = o.settings_in(
        topicseg.discover, changes, topics=topics, seed=seed, channels=channels
    )
    found = topicseg.discover(
        images,
        out,
        top=top,
        preset=preset,
        **shared,
        **settings,
    )
    return [f"Found {found.topics} topics in {len(found.names)} images. See {out}."]


@app.command()
@on_images()
def train(
    images: o.Images,
    labels: Annotated[Path, typer.Option(metavar="DIR", help="Strokes or masks for some images.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")],
    objects: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="Count this class as objects. May be repeated."),
    ] = None,
    start: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="MODEL", help="Go on from this model. New paint corrects its result."
        ),
    ] = None,
    preset: o.PresetIfGiven = None,
    seed: o.Seed = None,
    channels: o.Channels = None,
    changes: o.Changes = None,
    values: o.Values = None,
    **shared: Any,
) -> list[object]:
    """Train a model on painted and unpainted images together."""
    settings = o.settings_in(topicseg.train, changes, seed=seed, channels=channels)
    model = topicseg.train(
        images,
        labels,
        out,
        values=o.values_in(values),
        objects=objects or (),
        start=start,
        preset=preset,
        **shared,
        **settings,
    )
    return [f"Wrote {out}, for {', '.join(model.legend.names)}.", *model.explain()]


@app.command()
@on_images()
def apply(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")],
    images: o.Images,
    out: o.Out,
    labels: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Paint, which overrides the prediction.")
    ] = None,
    export: Annotated[
        str,
        typer.Option(
            metavar="LIST",
            help="Some of masks, tiff, zarr, overlays, probabilities, areas, objects and rois.",
        ),
    ] = "masks",
    background: Annotated[
        str | None, typer.Option(metavar="CLASS", help="Write this class as 0 in the masks.")
    ] = None,
    min_size: Annotated[
        float | None, typer.Option(metavar="SIZE", help="Leave out objects of less area or volume.")
    ] = None,
    max_size: Annotated[
        float | None, typer.Option(metavar="SIZE", help="Leave out objects of more area or volume.")
    ] = None,
    border: Annotated[
        bool | None, typer.Option(help="Keep or leave out objects that touch the image's border.")
    ] = None,
    trim: Annotated[
        bool | None, typer.Option(help="Trim objects to the image's edges, or keep their halos.")
    ] = None,
    values: o.Values = None,
    **shared: Any,
) -> list[object]:
    """Segment a folder, and write a mask for each image."""
    topicseg.apply(
        model,
        images,
        out,
        labels=labels,
        values=o.values_in(values),
        export=export,
        background=background,
        min_size=min_size,
        max_size=max_size,
        border=border,
        trim=trim,
        **shared,
    )
    return [f"Wrote the results to {out}."]


@app.command()
def score(
    predicted: Annotated[Path, typer.Argument(metavar="PREDICTED", help="A folder of masks.")],
    truth: o.Truth,
    exclude: Annotated[
        Path | None, typer.Option(metavar="LABELS", help="Leave out the images with labels here.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write each image's scores here.")
    ] = None,
    values: o.Values = None,
) -> None:
    """Compare predicted masks with true ones."""
    from napari_topicseg.cli.tables import score_table

    with command(kernels=False) as job:
        from napari_topicseg.api.outputs import check_scores_file

        if csv:
            check_scores_file(csv)
        scores = topicseg.score(
            predicted, truth, exclude=exclude, values=o.values_in(values), job=job
        )
        if csv:
            scores.write_csv(csv)
    finish(job, json.dumps(scores.as_dict()) if as_json else score_table(scores.as_dict()))


@app.command()
@on_images(scheduler=False)
def experiment(
    images: o.Images,
    truth: o.Truth,
    out: o.Out,
    only: Annotated[
        str,
        typer.Option(
            metavar="LIST", help="Some of modalities, labelled, unlabelled and discovery."
        ),
    ] = "",
    splits: Annotated[
        int, typer.Option(min=1, metavar="N", help="Random 90/10 splits to average over.")
    ] = 20,
    share: Annotated[
        list[int] | None,
        typer.Option(
            min=1,
            max=100,
            metavar="PERCENT",
            help="A labelled percentage to try, in place of 99 to 30.",
        ),
    ] = None,
    objects: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Masks that number each image's objects.")
    ] = None,
    preset: o.Preset = "paper",
    seed: o.Seed = 0,
    changes: o.Changes = None,
    values: o.Values = None,
    **shared: Any,
) -> list[object]:
    """Run the papers' experiments on a labelled folder."""
    written = topicseg.experiment(
        images,
        truth,
        out,
        only=only,
        splits=splits,
        shares=share or (),
        objects=objects,
        values=o.values_in(values),
        preset=preset,
        **shared,
        **o.settings_in(topicseg.experiment, changes, seed=seed),
    )
    return [*written]


@app.command()
def settings(preset: o.Preset = "standard") -> None:
    """List what --set can change, with a preset's values."""
    from napari_topicseg.cli.tables import settings_table
    from napari_topicseg.discovery.settings import DiscoverSettings
    from napari_topicseg.ldmrf.settings import TrainSettings

    typer.echo(settings_table("train", TrainSettings.preset(preset)))
    typer.echo(settings_table("discover", DiscoverSettings.preset(preset)))


@app.command()
def sample(folder: Annotated[Path, typer.Argument(help="Where to put the copy.")]) -> None:
    """Copy the samples: synthetic scenes and a volume of nuclei, with masks and strokes."""
    from napari_topicseg.collection.sample import SAMPLE, copy_sample

    with plain_errors():
        for path in (path for path in folder.glob("*/**/*") if path.is_file()):
            own = SAMPLE / path.parent.relative_to(folder)
            if own.is_dir() and not (path.name.startswith(".") or (own / path.name).exists()):
                raise TopicsegError(f"The sample would be mixed with {path}. Choose a new folder.")
        typer.echo(f"The sample is in {copy_sample(folder)}.")


def main() -> None:
    print_any_name()
    try:
        app(prog_name="topicseg")
    except Exception:
        # A fault of ours. Python's own status for it, 1, would say that the work was done.
        traceback.print_exc()
        sys.exit(NOTHING_DONE)
