"""Annotation readers, cleaning, tokens, vocabulary, splits and the Flickr crawler."""
