"""Reading the print in one picture."""

from memeaudit.formats.ocr.caption import OcrResult, print_boxes, read_caption
from memeaudit.formats.ocr.lines import Box
