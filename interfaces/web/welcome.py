"""Telling the person where the app is. Streamlit's own welcome would ask an outside service for the public address."""

import sys
import threading

import click

from memeaudit.workflows.serving.site import Site

OPEN_BROWSER = "--open-browser"


def announce(site: Site, port: int) -> None:
    host = "localhost" if site.address in ("0.0.0.0", "::") else site.address
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    click.echo(f"memeaudit is at {url}, with the workspace {site.workspace.root}. Ctrl+C stops it.", err=True)
    if OPEN_BROWSER in sys.argv:
        threading.Thread(target=click.launch, args=[url], daemon=True).start()
