"""Photo loading, encoders, the data folder and the input pipeline."""
