"""Concept detectors and the reranking of n-best lists."""
