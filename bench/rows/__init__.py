"""One module of `ROWS` for each job."""
