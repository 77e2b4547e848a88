"""A text classifier from the Hugging Face Hub, as a model. It reads the caption and the post.

memeaudit models add roberta --python examples/hugging_face_classifier.py:predict
"""

from transformers import pipeline

MODEL = "facebook/roberta-hate-speech-dynabench-r4-target"
HATEFUL_LABEL = "hate"

classify = pipeline("text-classification", MODEL, top_k=None, truncation=True)


def predict(memes):
    answers = classify([f"{meme.caption} {meme.post}".strip() for meme in memes], batch_size=len(memes))
    return [{each["label"]: each["score"] for each in answer}[HATEFUL_LABEL] for answer in answers]
