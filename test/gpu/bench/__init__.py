"""What tracing costs on a GPU: `make bench-gpu BENCH_FLAGS=--help`."""
