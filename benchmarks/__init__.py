"""Whole playbook runs on the sandbox, beside their peers. docs/benchmarks.md has the method and the results."""
