"""The child process of a `FunctionModel`. It may run in another environment, so it imports nothing of memeaudit's.

Requests come as pickles on standard input. Each is answered with one line of JSON.
"""

from __future__ import annotations

import json
import os
import pickle
import queue
import reprlib
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from inspect import isfunction
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO


class NoSuchFunction(Exception):
    pass


class FunctionInput:
    """The meme that a user's function gets."""

    def __init__(self, caption: str, post: str, pixels: tuple[tuple[int, int], bytes] | None) -> None:
        self.caption, self.post, self._pixels = caption, post, pixels

    @property
    def picture(self) -> Any:
        from PIL import Image  # A function that reads only text needs no Pillow.

        return self._pixels and Image.frombytes("RGB", *self._pixels)


def _load(source: bytes, file: str, name: str) -> Any:
    sys.path[:] = [str(Path(file).parent), *(each for each in sys.path if each != str(Path(__file__).parent))]
    module = sys.modules["user_model"] = ModuleType("user_model")
    module.__file__ = sys.argv[0] = file
    exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    if not callable(function := getattr(module, name, None)):
        own = [key for key, each in vars(module).items() if isfunction(each) and each.__module__ == module.__name__]
        hint = f" Its functions are: {', '.join(own)}." if own else ""
        raise NoSuchFunction(f"It has no function {name!r}.{hint}")
    return function


def _print_traceback(error: Exception) -> None:
    """Only the user's own lines help them."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)


def _as_answer(given: Any) -> dict[str, Any]:
    given = list(given) if isinstance(given, Iterator) else given
    # Going through a dictionary or a data frame gives its keys, which might pass for scores.
    if not (isinstance(given, (Mapping, Set, str, bytes)) or hasattr(given, "columns")):
        with suppress(TypeError, ValueError, RuntimeError):
            return {"probas": [float(each) for each in given]}
    shape = getattr(given, "shape", None)
    return {"wrong_shape": reprlib.repr(given) if shape is None else f"{type(given).__name__} of shape {tuple(shape)}"}


def _listen(pipe: BinaryIO, requests: queue.Queue[Any]) -> None:
    """The pipe closes when the parent ends, and that must end a function that hangs too."""
    try:
        while True:
            requests.put(pickle.load(pipe))
    finally:
        os._exit(0)


def main() -> None:
    # The function gets other streams, so that what it prints cannot pass for an answer.
    pipe, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_listen, args=(pipe, requests), daemon=True).start()
    function = None
    while True:
        request = requests.get()
        answer: dict[str, Any] = {}
        try:
            if function is None:
                function = _load(*request)
            else:
                answer = _as_answer(function([FunctionInput(*meme) for meme in request]))
        except NoSuchFunction as error:
            answer["no_function"] = str(error)
        except Exception as error:
            _print_traceback(error)
            answer["error"] = f"{type(error).__name__}: {error}"
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
