"""Prints tf_sglstm/text/common_words.txt: words whose capital in a title marks no name.

They are the words of WordNet 3.0 (Princeton University) that occur in its tagged corpus, and its
words for times. A word that may also be a name must be frequent there.
"""

from collections import Counter

from tf_sglstm.text import wordnet

PET_NAMES = ("noun.food", "noun.plant", "noun.animal")
FREQUENT = 10

if __name__ == "__main__":
    counts, names = Counter[str](), set[str]()
    for synset in wordnet.load().all_synsets():
        for lemma in synset.lemmas():
            word = lemma.name().lower()
            if synset.lexname() == "noun.time":
                counts[word] += 1 + lemma.count()
            elif lemma.name().islower():
                counts[word] += lemma.count()
            if synset.instance_hypernyms() or synset.lexname() in PET_NAMES:
                names.add(word)
    for word, count in sorted(counts.items()):
        if word.isalpha() and count >= (FREQUENT if word in names else 1):
            print(word)
