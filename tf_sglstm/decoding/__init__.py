"""Beam search and sampling over a step function, traceable as a graph."""
