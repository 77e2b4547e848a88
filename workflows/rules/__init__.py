"""The rules of the data: identity, reposts, labels, flags and visibility. Only this package writes their columns."""
