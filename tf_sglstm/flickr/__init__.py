"""The Flickr crawler."""
