"""Measures cpctrace beside bpftrace. Run it with `make bench` or bench/run."""
