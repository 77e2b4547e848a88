"""What a model is, takes and gives. Free of torch."""
