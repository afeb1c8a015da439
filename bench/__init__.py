"""Measures cpctrace beside its peers. Run it with `make bench` or bench/run."""
