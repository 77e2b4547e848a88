"""The review desk: the queue, its cards, and decisions."""
