"""Benchmarks: nextbest beside its peers, in one run. `make bench` starts `python -m bench`."""
