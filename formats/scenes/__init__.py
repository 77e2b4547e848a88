"""The parts of a file that a model must see one by one, with the print of each."""

from memeaudit.formats.scenes.reading import open_scene, read_media, read_part
from memeaudit.formats.scenes.records import MediaReading, SceneReading
