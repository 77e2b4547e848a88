"""Copies of the memes that the team has judged hateful, and matches with other teams' hash lists."""
