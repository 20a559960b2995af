"""The annotation record, its readers, and splits."""
