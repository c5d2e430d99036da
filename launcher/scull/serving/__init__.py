"""Predictions of a trained model, with its embeddings on servers."""
