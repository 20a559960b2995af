"""The concept bank, detectors, matchers, and the reranking of n-best lists."""
