"""What a running server needs: who can reach it, its health and its counts."""
