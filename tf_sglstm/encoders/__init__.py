"""Photo loading, and the networks that turn photos into features, one a file."""
