"""A data frame as a manifest, so that it is read by the same rules as any file."""

import hashlib
import io
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image

from memeaudit.formats.datasets.columns import match_columns


def write_frame(frame: pd.DataFrame, folder: Path) -> Path:
    """Returns the manifest in the new `folder`, beside copies of the pictures that the frame holds or names."""
    folder.mkdir()
    frame = frame.reset_index(drop=frame.index.name is None).rename(columns=str)
    if column := match_columns(dict.fromkeys(frame.columns)).get("picture"):
        frame[column] = [_saved(cell, folder) for cell in frame[column]]
    file = folder / f"{folder.name}.jsonl"
    frame.to_json(file, orient="records", lines=True, date_format="iso", double_precision=15, default_handler=str)
    return file


def _saved(cell: Any, folder: Path) -> Any:
    """A path that leads nowhere stays, for the import to report."""
    name = "picture.png"
    if isinstance(cell, Image.Image):
        (cell if cell.mode != "CMYK" else cell.convert("RGB")).save(encoded := io.BytesIO(), "PNG")
        cell = encoded.getvalue()
    elif isinstance(cell, str | PathLike) and Path(cell).is_file():
        name, cell = Path(cell).name, Path(cell).read_bytes()
    if not isinstance(cell, bytes):
        return cell
    # Without an id column this path is the meme's id, so it must not depend on the row's place.
    name = f"{hashlib.sha256(cell).hexdigest()[:16]}/{name}"
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(cell)
    return name
