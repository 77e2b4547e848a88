"""The files of one data set, in a folder or a zip. Nothing outside it can be reached through here."""

import os
import posixpath
import re
import unicodedata
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from memeaudit.formats import limits
from memeaudit.formats.errors import InputError
from memeaudit.formats.pictures import PICTURE_SUFFIXES

_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+://|//", re.IGNORECASE)
_DRIVE = re.compile(r"[a-z]:/", re.IGNORECASE)
_CLUTTER = frozenset({"__MACOSX", "Thumbs.db", "desktop.ini"})
# A manifest may lie in a home folder, which is too large to search to the bottom for a missing picture.
_DEPTH_BESIDE_A_FILE = 3


class Folder(ABC):
    """Files named by their path from the top, with forward slashes."""

    @cached_property
    def names(self) -> list[str]:
        """Every file that a person would see, in order."""
        return sorted(self._walk())

    @abstractmethod
    def _walk(self) -> Iterator[str]: ...

    @abstractmethod
    def _open(self, name: str) -> IO[bytes]: ...

    @abstractmethod
    def has(self, name: str) -> bool: ...

    @abstractmethod
    def size(self, name: str) -> int: ...

    def close(self) -> None:  # noqa: B027 (a directory holds nothing open)
        pass

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        try:
            with self._open(name) as file:
                yield file
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise InputError(f"{name} cannot be unpacked: the zip is damaged.") from error
        except OSError as error:
            raise InputError(f"{name} cannot be read: {error.strerror or error}.") from error

    def read(self, name: str, *, limit: int) -> bytes:
        with self.open(name) as file:
            size = self.size(name)
            if size > limit:
                raise InputError(f"{name} is larger than the limit of {limits.size_in_words(limit)}.")
            return file.read(size)

    def find_picture(self, reference: str, *, beside: str = "") -> str:
        """The file that a table in the subfolder `beside` means by `reference`.

        Data sets often name a picture without its folder, or in the letter case of another system, so a file whose
        path ends the same way is taken where there is only one.
        """
        if is_address(reference):
            return self._downloaded(reference, beside)
        path = self._relative(reference.replace("\\", "/"))
        candidates = [posixpath.normpath(posixpath.join(start, path)) for start in dict.fromkeys((beside, ""))]
        if _leaves(candidates[0]):
            raise InputError(f"The picture {reference} is outside the data set's folder.")
        for candidate in candidates:
            if not _leaves(candidate) and self.has(candidate):
                return candidate
        matches = self._ending_like(_folded(posixpath.normpath(path)))
        matches = [name for name in matches if name.startswith(beside + "/")] or matches
        if len(matches) > 1:
            raise InputError(f"The picture {reference} could be {matches[0]} or {matches[1]}. Give its folder too.")
        if not matches:
            raise InputError(f"The picture {reference} is not in the data set's folder.")
        return matches[0]

    def pictures_by(self, spelling: Callable[[str], str]) -> dict[str, list[str]]:
        """The pictures under their file names as another tool would spell them."""
        if spelling not in self._respelt:
            index = self._respelt[spelling] = defaultdict(list)
            for name in filter(is_picture_name, self.names):
                index[spelling(_folded(posixpath.basename(name)))].append(name)
        return self._respelt[spelling]

    @cached_property
    def _respelt(self) -> dict[Callable[[str], str], dict[str, list[str]]]:
        return {}

    def _downloaded(self, address: str, beside: str) -> str:
        """The file whose path has the longest ending in common with the address."""
        parts = list(filter(None, unquote(re.split("[?#]", address)[0]).partition("//")[2].split("/")))
        for start in range(1, len(parts)):
            with suppress(InputError):
                return self.find_picture("/".join(parts[start:]), beside=beside)
        raise InputError(
            "The picture is a web address, and import never fetches one. "
            "Download it, and put it beside the table under the file name that ends the address."
        )

    def _relative(self, path: str) -> str:
        return path

    def _ending_like(self, wanted: str) -> list[str]:
        named = self._pictures_by_name.get(posixpath.basename(wanted), [])
        if self._is_flat:  # Files that are uploaded one by one arrive without their folder.
            return named
        if _DRIVE.match(wanted):  # Written on another computer, where the folder lay somewhere else.
            return [name for name in named if wanted.endswith("/" + _folded(name))]
        return [name for name in named if any(f"/{form}".endswith("/" + wanted) for form in _spellings(name))]

    @cached_property
    def _is_flat(self) -> bool:
        return not any("/" in name for name in self.names)

    @cached_property
    def _pictures_by_name(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for name in filter(is_picture_name, self.names):
            for form in _spellings(name):
                index[posixpath.basename(form)].append(name)
        return index


class Directory(Folder):
    def __init__(self, root: Path, *, depth: int | None = None) -> None:
        self._root = str(root.resolve()).rstrip(os.sep) + os.sep
        self._depth = depth
        self._folders_inside: set[str] = set()

    def has(self, name: str) -> bool:
        return os.path.isfile(self._root + name)  # noqa: PTH113 (pathlib doubles the cost of a row)

    def size(self, name: str) -> int:
        return os.stat(self._root + name).st_size  # noqa: PTH116

    def _walk(self) -> Iterator[str]:
        for folder, subfolders, files in os.walk(self._root):
            prefix = Path(folder).relative_to(self._root).parts
            too_deep = self._depth is not None and len(prefix) >= self._depth
            subfolders[:] = [] if too_deep else filter(_is_visible, subfolders)
            yield from ("/".join((*prefix, file)) for file in files if _is_visible(file))

    def _open(self, name: str) -> IO[bytes]:
        path, folder = self._root + name, posixpath.dirname(name)
        is_link = os.path.islink(path)  # noqa: PTH114
        if is_link or folder not in self._folders_inside:
            if not Path(path).resolve().is_relative_to(self._root):
                raise InputError(f"{name} is a link to a file outside the data set's folder.")
            if not is_link:
                self._folders_inside.add(folder)
        if not self.has(name):  # Opening a pipe would wait for ever.
            raise InputError(f"{name} is not an ordinary file.")
        return open(path, "rb")  # noqa: PTH123

    def _relative(self, path: str) -> str:
        if not Path(path).is_absolute():
            return path
        return (os.path.realpath(posixpath.normpath(path))).removeprefix(self._root).replace(os.sep, "/")


class Archive(Folder):
    """A zip, read in place. A single folder that wraps everything counts as the top."""

    def __init__(self, path: Path) -> None:
        try:
            self._zip = zipfile.ZipFile(path, metadata_encoding="utf-8")  # macOS writes UTF-8 without saying so.
        except UnicodeDecodeError as error:
            raise InputError(
                f"The file names in {path.name} are not UTF-8, and their encoding is never guessed. "
                "Unpack it on the computer that made it, and import the folder."
            ) from error
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise InputError(f"{path.name} is not a zip file, or is cut short.") from error
        try:
            members = _checked_members(self._zip, path.name, path.stat().st_size)
        except InputError:
            self._zip.close()
            raise
        tops = {name.partition("/")[0] for name in members}
        self.wrapper = tops.pop() if len(tops) == 1 and all("/" in name for name in members) else ""
        self._members = {name.removeprefix(self.wrapper + "/"): member for name, member in members.items()}

    def has(self, name: str) -> bool:
        return name in self._members

    def size(self, name: str) -> int:
        return self._members[name].file_size

    def close(self) -> None:
        self._zip.close()

    def _walk(self) -> Iterator[str]:
        return iter(self._members)

    def _open(self, name: str) -> IO[bytes]:
        return self._zip.open(self._members[name])


def open_folder(path: Path) -> tuple[Folder, str, str | None]:
    """The folder that `path` is or lies in, that folder's name, and the name of the one file that `path` means."""
    if path.is_dir():
        return Directory(path), path.resolve().name, None
    if not path.is_file():
        raise InputError(f"There is no file or folder at {path}.")
    if suffix_of(path.name) == ".zip":
        archive = Archive(path)
        return archive, archive.wrapper or path.stem, None
    return Directory(path.parent, depth=_DEPTH_BESIDE_A_FILE), path.parent.resolve().name, path.name


def is_address(reference: str) -> bool:
    return bool(_ADDRESS.match(reference))


def is_picture_name(name: str) -> bool:
    return suffix_of(name) in PICTURE_SUFFIXES


def suffix_of(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def stem_of(name: str) -> str:
    return posixpath.splitext(posixpath.basename(name))[0]


def _checked_members(archive: zipfile.ZipFile, title: str, packed: int) -> dict[str, zipfile.ZipInfo]:
    files = [member for member in archive.infolist() if not member.is_dir()]
    if len(files) > limits.ZIP_FILES:
        raise InputError(f"{title} holds more than the limit of {limits.ZIP_FILES:,} files.")
    unpacked = sum(member.file_size for member in files)
    if unpacked > limits.ZIP_BYTES:
        raise InputError(f"{title} unpacks to more than the limit of {limits.size_in_words(limits.ZIP_BYTES)}.")
    if unpacked > max(limits.SMALL_ZIP_BYTES, limits.ZIP_RATIO * packed):
        raise InputError(f"{title} unpacks to more than the limit of {limits.ZIP_RATIO} times its own size.")
    # Python unpacks the other methods without any bound on memory.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in files):
        raise InputError(f"{title} is packed in an unusual way. Unpack it, and import the folder.")
    if any(member.flag_bits & 1 for member in files):
        raise InputError(f"{title} is protected by a password. Unpack it, and import the folder.")
    members = {posixpath.normpath(member.filename.replace("\\", "/")): member for member in files}
    if len(members) < len(files):
        raise InputError(f"{title} holds two files under one name. Unpack it, and import the folder.")
    for name in members:
        if _leaves(name):
            raise InputError(f"{title} names a file outside its own folder: {name}.")
    return {name: member for name, member in members.items() if all(map(_is_visible, name.split("/")))}


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in _CLUTTER


def _leaves(path: str) -> bool:
    return path == ".." or path.startswith(("../", "/"))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _spellings(name: str) -> tuple[str, str]:
    """A picture is also known by its name without the ending."""
    folded = _folded(name)
    return folded, posixpath.splitext(folded)[0]
