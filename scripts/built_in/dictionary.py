"""Writes tf_sglstm/text/dictionary.txt: the words whose capital in a title marks no name.

    python -m scripts.built_in.dictionary DATA

They are the words of the bank's common nouns, and those that sentences mostly have in lower case.
"""

import re
import sys
from collections import Counter
from pathlib import Path

from scripts.built_in.sentences import every_sentence
from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.concepts.bank import Bank
from tf_sglstm.text import wordnet


def main() -> None:
    later_words = (re.findall("[A-Za-z]+", text)[1:] for text in every_sentence(Path(sys.argv[1])))
    counts = Counter(word for words in later_words for word in words)
    # Some sources are all in lower case, names too. WordNet tells which words are ordinary.
    ordinary = {lemma for synset in wordnet.load().all_synsets() for lemma in synset.lemma_names()}
    words = {
        word
        for word, count in counts.items()
        if word.islower()
        and count > counts[word.title()]
        and (wordnet.load().morphy(word) or word) in ordinary
    }
    nouns = (f"{c.name} {c.plural}" for c in Bank.load(BUILT_IN).concepts if not c.is_proper)
    words |= {word for noun in nouns for word in noun.split() if word.isalpha() and word.islower()}
    path = BUILT_IN.parent / "text/dictionary.txt"
    path.write_text("\n".join(sorted(words)) + "\n", "utf-8")


if __name__ == "__main__":
    main()
