"""The workspace's versions, and the model behind each."""
