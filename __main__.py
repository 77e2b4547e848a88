"""`python -m memeaudit`."""

from memeaudit.interfaces.cli import cli

if __name__ == "__main__":
    cli(prog_name="memeaudit")
