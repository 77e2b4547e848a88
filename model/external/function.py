"""A user's Python function as a model. It runs in a process of its own, which is started again after a failure."""

import json
import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memeaudit.model.api.contract import Model
from memeaudit.model.api.inputs import MemeInput, Score, in_slices
from memeaudit.model.external.errors import CallFailed, ModelUnavailable

BATCH = 8
DEFAULT_TIMEOUT = 120.0
# The file may download its weights when it is first run.
_LOADING_TIMEOUTS = 5
_LONGEST_ERROR = 300


@dataclass(frozen=True)
class FunctionSpec:
    """`sha256` is the file's. `timeout` is in seconds, for one batch. Without an `interpreter`, ours runs it."""

    file: str
    name: str
    sha256: str
    interpreter: str | None = None
    timeout: float = DEFAULT_TIMEOUT
    whole_text: bool = False


class FunctionModel(Model):
    def __init__(self, spec: FunctionSpec, source: bytes) -> None:
        """`source` runs in place of whatever the file holds by now."""
        self._spec, self._source = spec, source
        self._child: _Child | None = None
        self._turn = threading.Lock()

    def predict(self, memes: Sequence[MemeInput]) -> list[Score]:
        return [Score(proba) for batch in in_slices(memes, BATCH) for proba in self._call(batch)]

    def _call(self, memes: Sequence[MemeInput]) -> list[float]:
        request = [(meme.caption, meme.post, _pixels(meme)) for meme in memes]
        with self._turn:
            if self._child is None or not self._child.is_alive:
                self._child = self._start()
            answer = self._child.ask(request, self._spec.timeout)
        if (probas := answer.get("probas")) is None:
            raise CallFailed(
                "The function must give a list with one number for each meme, the probability of hateful, such as "
                f"[0.1, 0.9]. It gave {answer['wrong_shape'][:_LONGEST_ERROR]}."
            )
        if len(probas) != len(memes):
            raise CallFailed(f"The function must give one score for each meme. It gave {len(probas)} for {len(memes)}.")
        if wrong := [proba for proba in probas if not 0 <= proba <= 1]:
            raise CallFailed(f"The function must give probabilities between 0 and 1. It gave {wrong[0]}.")
        return probas

    def _start(self) -> _Child:
        spec = self._spec
        try:
            child = _Child(spec.interpreter or sys.executable)
            child.ask((self._source, spec.file, spec.name), _LOADING_TIMEOUTS * spec.timeout)
        except (OSError, CallFailed) as error:
            raise ModelUnavailable(f"{spec.file} cannot be loaded. {error}") from None
        return child


def _pixels(meme: MemeInput) -> tuple[tuple[int, int], bytes] | None:
    picture = meme.picture
    return None if picture is None else (picture.size, picture.tobytes())


class _Child:
    def __init__(self, interpreter: str) -> None:
        # Our own variables hold the database's password and the key to the secrets.
        variables = {name: value for name, value in os.environ.items() if not name.startswith("MEMEAUDIT_")}
        command = [interpreter, str(Path(__file__).with_name("function_host.py"))]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables)
        self._stop = weakref.finalize(self, _stop, self._process)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: object, timeout: float) -> dict[str, Any]:
        line: Future[bytes] = Future()
        # In a thread, since writing to a pipe can hang as well as reading from one.
        threading.Thread(target=_exchange, args=(self._process, request, line), daemon=True).start()
        try:
            answer = json.loads(line.result(timeout))
        except TimeoutError:
            self._stop()
            raise CallFailed(f"The function gave no answer within {timeout:g} seconds.") from None
        except ValueError:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            self._stop()
            raise CallFailed(f"The function's process ended with exit code {self._process.returncode}.") from None
        except BaseException:
            self._stop()  # Or its late answer would pass for that to the next request.
            raise
        if "no_function" in answer:
            raise CallFailed(answer["no_function"][:_LONGEST_ERROR])
        if "error" in answer:
            raise CallFailed(f"The function failed with {answer['error'][:_LONGEST_ERROR]}")
        return answer


def _exchange(process: subprocess.Popen[bytes], request: object, line: Future[bytes]) -> None:
    assert process.stdin and process.stdout
    try:
        pickle.dump(request, process.stdin, protocol=4)
        process.stdin.flush()
        line.set_result(process.stdout.readline())
    except OSError, ValueError:
        line.set_result(b"")


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
