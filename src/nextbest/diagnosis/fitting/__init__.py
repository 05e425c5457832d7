"""Learning a model from a table of past cases."""
