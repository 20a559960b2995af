"""The model folder, the Captioner and the export."""
