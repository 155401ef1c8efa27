"""What lazynb can say about a model beyond its predictions."""
