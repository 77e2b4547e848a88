"""A version's folder and the feature cache. Free of torch."""
