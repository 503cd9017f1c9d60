"""`python -m napari_topicseg` is the `topicseg` command."""

from napari_topicseg.cli.main import main

if __name__ == "__main__":
    main()
