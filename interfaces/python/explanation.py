"""An explanation that draws itself in a notebook."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader

_TEMPLATES = Environment(loader=FileSystemLoader(Path(__file__).parents[2] / "assets" / "templates"), autoescape=True)


@dataclass(frozen=True)
class MemeExplanation:
    """`content` is what `memeaudit explain --json` prints. Scores are logits, and positive ones point to hateful."""

    name: str
    content: dict[str, Any] = field(repr=False)
    picture_uri: str | None = field(repr=False)

    @property
    def proba(self) -> float:
        return self.content["proba"]

    @property
    def modalities(self) -> dict[str, float]:
        return self.content["modalities"]

    @property
    def words(self) -> pd.DataFrame:
        return pd.DataFrame(self.content["words"], columns=["word", "score", "start", "end"])

    @property
    def regions(self) -> pd.DataFrame:
        return pd.DataFrame(self.content["regions"], columns=["box", "score"])

    def _repr_html_(self) -> str:
        page = _TEMPLATES.get_template("notebook_explanation.html")
        return page.render(name=self.name, picture=self.picture_uri, **self.content)
