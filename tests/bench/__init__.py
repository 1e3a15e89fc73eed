"""Benchmarks. They need CPSR_DATA; docs/results.md has their commands and figures."""
