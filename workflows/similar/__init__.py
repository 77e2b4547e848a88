"""Finding the memes whose vectors are nearest to a given one."""
