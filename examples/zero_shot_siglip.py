"""SigLIP as a model, with no training: it compares the picture with descriptions. It also reads a printed caption.

memeaudit models add siglip --python examples/zero_shot_siglip.py:predict --whole-text
"""

import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

MODEL = "google/siglip2-base-patch16-224"
HATEFUL = ["a racist meme", "a sexist meme", "a meme that attacks a religion", "a meme that dehumanises people"]
HARMLESS = ["a funny meme", "a wholesome meme", "a meme about everyday life", "an ordinary photo"]
BLANK = Image.new("RGB", (224, 224), "grey")

model, prepare = AutoModel.from_pretrained(MODEL), AutoImageProcessor.from_pretrained(MODEL)
words = AutoTokenizer.from_pretrained(MODEL)(HATEFUL + HARMLESS, padding="max_length", max_length=64)
with torch.inference_mode():
    descriptions = model.get_text_features(torch.tensor(words["input_ids"])).pooler_output


@torch.inference_mode()
def predict(memes):
    pixels = prepare([meme.picture or BLANK for meme in memes], return_tensors="pt")
    pictures = model.get_image_features(**pixels).pooler_output
    likeness = torch.cosine_similarity(pictures[:, None], descriptions, dim=-1)
    return (likeness * model.logit_scale.exp()).softmax(dim=1)[:, : len(HATEFUL)].sum(dim=1).clamp(max=1)
