"""Languages, cleaning and tokenizers."""
