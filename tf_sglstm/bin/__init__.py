"""The absl binaries: the only place that defines or reads flags."""
