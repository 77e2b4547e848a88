"""Fetching an encoder's files from the Hugging Face hub, once."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from tqdm import tqdm

from memeaudit.model.errors import EncoderUnavailable
from memeaudit.model.storage.manifest import EncoderSpec

DownloadListener = Callable[[str, int, int], None]
"""Gets the encoder's name, the bytes done and the bytes in all, of the file being fetched."""

_listeners: list[DownloadListener] = []


@contextmanager
def watch_downloads(listener: DownloadListener) -> Iterator[None]:
    """Tell `listener` of any download inside the block. The terminal shows a bar in any case."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def fetch(spec: EncoderSpec, files: Sequence[str]) -> Path:
    """The folder that holds the files. A pinned revision that is already here needs no network."""
    if Path(spec.name).is_absolute():
        if missing := [file for file in files if not (Path(spec.name) / file).is_file()]:
            raise EncoderUnavailable(f"The encoder folder {spec.name} has no {missing[0]}.")
        return Path(spec.name)

    class Bar(tqdm):
        received = 0.0  # A bar that is switched off does not count.

        def update(self, n: float | None = 1) -> Any:
            self.received = max(self.received, self.n) + (n or 0)
            for listener in _listeners:
                listener(spec.name, int(self.received), int(self.total or 0))
            return super().update(n)

    try:
        paths = [hf_hub_download(spec.name, file, revision=spec.revision, tqdm_class=Bar) for file in files]
    except Exception as error:  # The hub's client raises those of its HTTP library, its own and the system's.
        host = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise EncoderUnavailable(
            f"Could not download the encoder {spec.name} from {host}. "
            f"Check the connection and the free disk space, then try again. ({cause})"
        ) from error
    return Path(paths[0]).parent
