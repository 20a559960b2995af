"""The versions of what the cache holds. They stand for the code in the cache's keys.

Raise one whenever a change gives another result for the same input, even for a rare input. Users'
caches then make those results again. tests/test_versions.py notices the common cases.
"""

PIXELS = 2  # what a photo file decodes to. Its features and captions are made again.
ENCODERS = 2  # what an encoder or SigLIP's text tower computes. They are converted again, too.
SEARCH = 2  # what a model's beam search finds. Models are converted, and captions written, again.
CAPTIONS = 6  # what is made of the search: guiding, ranking, fit, keywords, the use of own text
DESCRIBER = 2  # what the describer's networks compute. They are converted again, too.
