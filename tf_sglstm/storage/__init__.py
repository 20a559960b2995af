"""Atomic files, locks, manifests, pages and spreadsheets."""
