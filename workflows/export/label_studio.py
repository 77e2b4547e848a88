"""Tasks for Label Studio. Each holds its picture, so that no storage has to be set up."""

from collections.abc import Iterator

from memeaudit.db.tables.versions import Prediction
from memeaudit.formats.pictures import data_uri, in_common_format
from memeaudit.formats.tables.rows import Cells
from memeaudit.formats.tables.writing import Columns
from memeaudit.model.api.contract import is_flagged
from memeaudit.model.external.prompts import is_answered
from memeaudit.workflows.export.memes import described_memes
from memeaudit.workflows.export.scope import ExportScope

_CHOICES = ("Not hateful", "Hateful")
LABELLING_SETUP = f"""<View>
  <Image name="image" value="$image"/>
  <Text name="text" value="$text"/>
  <Choices name="label" toName="image">
    <Choice value="{_CHOICES[1]}"/>
    <Choice value="{_CHOICES[0]}"/>
  </Choices>
</View>"""


def task_table(scope: ExportScope) -> tuple[Columns, Iterator[Cells]]:
    return {"data": object, "predictions": object}, _tasks(scope)


def _tasks(scope: ExportScope) -> Iterator[Cells]:
    version = scope.version
    for meme, picture, row in described_memes(scope):
        image = ""
        if picture:
            image = data_uri(*in_common_format(scope.workspace.pictures.get(picture.sha256), picture.mime))
        # Label Studio numbers its tasks itself, under the name `id`.
        data = {name: value for name, value in row.items() if name not in ("id", "img")} | {
            "meme_id": meme.id,
            "image": image,
        }
        about = {"meme_key": meme.key, "revision": meme.revision, "version_key": version.key}
        predictions = []
        if (prediction := scope.db.get(Prediction, about)) and is_answered(prediction.unread):
            hateful = is_flagged(prediction.proba, version.threshold)
            choice = {
                "from_name": "label",
                "to_name": "image",
                "type": "choices",
                "value": {"choices": [_CHOICES[hateful]]},
            }
            confidence = prediction.proba if hateful else 1 - prediction.proba
            predictions.append({"model_version": version.name, "score": confidence, "result": [choice]})
        yield {"data": data, "predictions": predictions}
