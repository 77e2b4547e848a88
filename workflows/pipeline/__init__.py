"""A meme's way: store, read, index, score, embed, explain. No step calls another; `runner` puts them in order."""
