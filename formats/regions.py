"""Region features as the UNITER authors' extractors wrote them. Their pickles are read, and never run."""

import io
import math
import pickle
import posixpath
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from safetensors.numpy import save

from memeaudit.formats import limits
from memeaudit.formats.errors import InputError
from memeaudit.formats.folders import Directory, stem_of

FEATURE_WIDTH = 2048

_DAMAGE = (ValueError, TypeError, EOFError, IndexError, AttributeError, OverflowError, MemoryError, SyntaxError)


@dataclass(frozen=True)
class Regions:
    features: NDArray[np.float32]
    """(N, 2048)"""
    boxes: NDArray[np.float32]
    """(N, 4): x1, y1, x2, y2 as shares of the picture's width and height."""

    def to_safetensors(self) -> bytes:
        return save({"features": self.features, "boxes": self.boxes})


class RegionFolder:
    """`ID.npy` with `ID_info.npy`, or `ID.npz` from bottom-up-attention or from UNITER's own extractor."""

    def __init__(self, path: Path) -> None:
        if not path.is_dir():
            raise InputError(f"There is no folder of region features at {path}.")
        self._folder = Directory(path)

    def find(self, meme_id: str, picture: str | None) -> Regions | None:
        """The regions named after the meme's id, which the authors pad to five digits, or else after its picture."""
        stems = [
            meme_id,
            meme_id.zfill(5),
            meme_id.lstrip("0"),
            stem_of(picture or ""),
            posixpath.basename(picture or ""),
        ]
        for stem in dict.fromkeys(stem for stem in stems if stem and "/" not in stem and "\\" not in stem):
            for name, read in ((f"{stem}.npy", self._read_pair), (f"{stem}.npz", self._read_archive)):
                if self._folder.has(name):
                    try:
                        return read(name)
                    except KeyError as error:
                        raise InputError(f"The region features in {name} lack {error.args[0]}.") from error
                    except (*_DAMAGE, pickle.UnpicklingError, zipfile.BadZipFile, zlib.error) as error:
                        raise InputError(f"The region features in {name} are damaged.") from error
        return None

    def _file(self, name: str) -> IO[bytes]:
        return io.BytesIO(self._folder.read(name, limit=limits.REGION_FILE_BYTES))

    def _read_pair(self, name: str) -> Regions:
        info_name = name.removesuffix(".npy") + "_info.npy"
        if not self._folder.has(info_name):
            raise InputError(f"The region features in {name} lack their boxes, which belong in {info_name}.")
        info = _read_pickled_info(self._file(info_name), info_name)
        boxes = _relative(_plain(info["bbox"]), _plain(info["image_width"]), _plain(info["image_height"]))
        return _checked(_read_array(self._file(name)), boxes, name)

    def _read_archive(self, name: str) -> Regions:
        with zipfile.ZipFile(self._file(name)) as archive:
            members = {stem_of(member.filename): member for member in archive.infolist()}
            if sum(member.file_size for member in members.values()) > limits.REGION_FILE_BYTES:
                raise InputError(f"{name} unpacks to more than {limits.size_in_words(limits.REGION_FILE_BYTES)}.")

            def array(key: str) -> NDArray[Any]:
                return _read_array(io.BytesIO(archive.read(members[key])))

            if "norm_bb" in members:
                return _checked(array("features"), array("norm_bb")[:, :4], name)
            return _checked(array("x"), _relative(array("bbox"), array("image_w"), array("image_h")), name)


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    return npy.read_array_header_1_0(file) if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0(file)


def _read_array(file: IO[bytes]) -> NDArray[Any]:
    # From the bytes that are there, since NumPy's own reader first reserves whatever size the header claims.
    shape, fortran_order, dtype = _read_header(file)
    return np.frombuffer(file.read(), dtype, math.prod(shape)).reshape(shape, order="F" if fortran_order else "C")


class _Pickled:
    """Stands in for a NumPy object in a pickle, and only notes what it was to be made from."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _InertUnpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], name: str) -> None:
        super().__init__(file, encoding="latin1")
        self._name = name

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype", "scalar"):
            return _Pickled
        if (module, name) == ("_codecs", "encode"):  # How protocol 2 spells bytes.
            return lambda text, _: text
        raise InputError(f"{self._name} holds code ({module}.{name}), so it is refused. Nothing in it was run.")


def _read_pickled_info(file: IO[bytes], name: str) -> dict[str, Any]:
    _read_header(file)
    (info,) = _InertUnpickler(file, name).load().state[-1]
    return dict(info)


def _plain(value: Any) -> Any:
    """Make the numeric array or scalar that a stand-in describes."""
    if not isinstance(value, _Pickled):
        return value
    shape, dtype, fortran_order, data = (
        value.state[-4:] if value.state else ((), value.arguments[0], False, value.arguments[1])
    )
    numbers = np.dtype(str(dtype.arguments[0])).newbyteorder(dtype.state[1])
    flat = np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, numbers)
    return flat.reshape(shape, order="F" if fortran_order else "C")


def _relative(boxes: Any, width: Any, height: Any) -> NDArray[np.float32]:
    size = np.array([np.asarray(side).item() for side in (width, height) * 2], dtype=np.float32)
    if not (size > 0).all():
        raise ValueError("The picture has no size.")
    return np.asarray(boxes, dtype=np.float32) / size


def _checked(features: NDArray[Any], boxes: NDArray[Any], name: str) -> Regions:
    if features.ndim != 2 or features.shape[1] != FEATURE_WIDTH or not 0 < len(features) <= limits.REGIONS:
        raise InputError(
            f"{name} must hold 1 to {limits.REGIONS:,} regions of {FEATURE_WIDTH} numbers, not {features.shape}."
        )
    if boxes.shape != (len(features), 4):
        raise InputError(f"{name} has {len(features)} regions, but boxes of the shape {boxes.shape}.")
    regions = Regions(np.ascontiguousarray(features, np.float32), np.ascontiguousarray(boxes, np.float32))
    if not (np.isfinite(regions.features).all() and np.isfinite(regions.boxes).all()):
        raise InputError(f"{name} holds values that are not numbers.")
    return regions
