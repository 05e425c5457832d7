"""What the rows measure. A function here imports its library inside itself."""
