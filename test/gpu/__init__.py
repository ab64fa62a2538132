"""Tests and benchmarks that need a GPU."""
