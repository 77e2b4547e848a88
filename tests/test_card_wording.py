"""How a card words and colours an explanation."""

from memeaudit.pages.parts import html, overlays


def test_a_share_that_rounds_to_nothing_has_no_minus_sign():
    shares = {"text": 1.0, "image": -0.001, "interaction": -0.0}
    explanation = {"baseline_proba": 0.1, "proba": 0.2, "modalities": shares, "printed_caption": -0.002}
    assert html.part("modalities", explanation).count("+0.00") == 3


def test_print_colours_the_caption_only_if_it_has_the_same_words():
    words = [{"word": "NICE", "score": -1, "start": 0, "end": 4}, {"word": "DAY", "score": 2, "start": 5, "end": 8}]
    printed = {"field": "print", "passage": "NICE DAY", "words": words}
    spans = overlays.caption_spans("nice \n day", overlays.on_caption("nice \n day", printed))
    assert [(span.text, span.score) for span in spans if span.is_word] == [("nice", -1), ("day", 2)]
    assert overlays.on_caption("nice night", printed) is None
