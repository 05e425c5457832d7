"""Models from files that state probabilities or structure."""
