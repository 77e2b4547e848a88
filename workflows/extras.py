"""The optional libraries."""

from importlib.util import find_spec

from workflows.errors import Refusal


def require_extra(module: str, extra: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise Refusal(f"{purpose} needs {module}. In memeaudit's folder, run: pip install '.[{extra}]'")
