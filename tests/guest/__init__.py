"""An emulated arm64 machine whose kernel drives a PMU. See docs/testing.md."""
