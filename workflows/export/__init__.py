"""Taking data out of a workspace. `kinds.KINDS` lists what can be exported."""
