"""One module for each `kind` of benchmark. metric.py describes how to add one."""
