"""Calling a function in a short-lived process, which takes its memory with it and leaves the caller's threads free."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import TypeVar

from workflows.background.processes import SOURCE
from workflows.errors import USER_ERRORS
from workflows.serving import logs
from workflows.workspace import Workspace

Result = TypeVar("Result")
_ENTRY = "import sys; sys.path.insert(0, sys.argv[1]); from workflows.background.aside import main; main()"


def call(function: Callable[..., Result], workspace: Workspace, *arguments: object) -> Result:
    """`function(workspace, *arguments)`. The arguments and the result are pickled."""
    asked = pickle.dumps((function, workspace.root, arguments))
    child = subprocess.run(
        [sys.executable, "-P", "-c", _ENTRY, SOURCE], input=asked, stdout=subprocess.PIPE, check=True
    )
    result, error = pickle.loads(child.stdout)
    if error:
        raise error
    return result


def main() -> None:
    logs.configure()
    if hasattr(os, "nice"):
        os.nice(5)  # People at the review desk come first.
    function, root, arguments = pickle.load(sys.stdin.buffer)
    answer: tuple[object, Exception | None]
    try:
        answer = (function(Workspace(root), *arguments), None)
    except USER_ERRORS as error:
        answer = (None, error)
    pickle.dump(answer, sys.stdout.buffer)
