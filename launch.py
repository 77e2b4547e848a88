"""The console entry."""

import sys
from pathlib import Path


def main() -> None:
    # As `streamlit run` does, so that `db` and `model` import without being at the top of site-packages.
    sys.path.insert(0, str(Path(__file__).resolve().parent))
    from interfaces.cli import cli

    cli(prog_name="memeaudit")


if __name__ == "__main__":
    main()
