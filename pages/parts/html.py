"""HTML from the templates in assets. They escape every value, so users' text stays text."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from memeaudit.model.api.contract import Ability, is_flagged
from memeaudit.model.external.prompts import is_answered
from memeaudit.model.language.detection import language_name
from memeaudit.pages.parts import overlays, text
from memeaudit.pages.parts.reasons import in_a_sentence
from memeaudit.workflows.permissions import Person

ASSETS = Path(__file__).resolve().parents[2] / "assets"

_templates = Environment(
    loader=FileSystemLoader(ASSETS / "templates"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(overlays=overlays, text=text, is_flagged=is_flagged, is_answered=is_answered, Ability=Ability)
_templates.globals.update(in_a_sentence=in_a_sentence, language_name=language_name)


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(**values)


def part(name: str, *arguments: Any, **options: Any) -> str:
    """One macro of meme.html."""
    return str(getattr(_templates.get_template("meme.html").module, name)(*arguments, **options))


@cache
def asset(name: str) -> str:
    return (ASSETS / name).read_text("utf-8")


def stylesheet(name: str) -> str:
    return f"<style>{asset(f'styles/{name}.css')}</style>"


def styles(user: Person) -> str:
    """The app's styles with this person's shields, which thereby cover every picture on every page."""
    shields = ("--ma-blur: blur(28px); --ma-reveal: grid;" if user.blur else "") + (
        "--ma-grey: grayscale(1);" if user.greyscale else ""
    )
    return f"<style>{asset('styles/app.css')}{asset('styles/picture.css')} :root {{ {shields} }}</style>"
