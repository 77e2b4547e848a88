from html.parser import HTMLParser

from hypothesis import given
from hypothesis import strategies as st

from memeaudit.pages.parts import html, overlays


class Reader(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@given(
    st.text(st.sampled_from("<>&\"' \n/=ab👩م"), min_size=1).filter(str.strip),
    st.lists(st.integers(-2, 30), max_size=8),
)
def test_a_caption_is_shown_letter_for_letter_whatever_its_explanation_says(caption, cuts):
    words = [{"start": start, "end": end, "score": 0.3} for start, end in zip(cuts[::2], cuts[1::2], strict=False)]
    shown = Reader(html.part("caption", caption, {"words": words}))
    assert shown.text.removesuffix("\n") == caption
    assert shown.tags == {"p", "span"}


def test_colours_are_signed_and_on_one_scale():
    assert (overlays.label_class(0.2), overlays.label_class(-0.2)) == ("ma-hateful", "ma-benign")
    assert overlays.strength_style(0.2) == overlays.strength_style(-0.2)
    assert [overlays.strength_style(score) for score in (0, 50)] == ["--strength:0.00", "--strength:1.00"]


def test_only_web_links_can_be_followed():
    assert overlays.web_link("HTTPS://example.org/a")
    assert not overlays.web_link("javascript:alert(1)//https://example.org")
