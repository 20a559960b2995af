"""The local web app for reviewing and correcting captions."""
