"""Stages, the runs of each preset, the report and the benchmark."""
