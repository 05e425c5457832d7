"""Where likelihoods come from: a table, a function, pairwise comparisons or a network."""
