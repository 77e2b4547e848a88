"""What the demo says about itself, above the card."""

import streamlit as st

_STEPS = """
These 40 memes were drawn for the demo. Their scores are the starter's own, and it has not learnt from them.

1. **Read why it scored.** The sentence under the score gives the reason. Orange words and regions point to hateful.
2. **See its confounder.** Scroll the card to *Find pairs*: the same picture or caption, with another meaning.
3. **Decide with** `H` **or** `N`. The queue learns, and a meme that has risen says so. `?` lists the other keys.

**To bring your own memes,** stop the demo with Ctrl+C and start a workspace of your own:
"""


def render() -> None:
    st.html("<style>:root { --ma-controls: 67rem; }</style>")  # The card's status must keep clear of the longer row.
    with st.popover("This is the demo. Start here", icon=":material/explore:", type="primary"):
        st.markdown(_STEPS, width=460)
        st.code("memeaudit serve", language=None)
