"""The `topicseg` command, which `python -m napari_topicseg` runs too."""

from napari_topicseg.cli.process import exit_on_interrupt


def main() -> None:
    """Ctrl+C is dealt with before anything slow is imported."""
    exit_on_interrupt()
    from napari_topicseg.cli.main import main as run

    run()


if __name__ == "__main__":
    main()
