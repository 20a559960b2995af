"""A collection's own names, such as a pet's or a local hill's: learned, taught or listed.

A name is learned, with no training, if the photos whose text holds it look alike, and unlike the
others. An album's blurb fails that test.
"""

import dataclasses
import functools
import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tf_sglstm.concepts.bank import LONGEST_NAME, NAME_ABOVE, Bank, Concept, as_concept
from tf_sglstm.concepts.matchers import Matcher
from tf_sglstm.errors import InputError
from tf_sglstm.guidance.photo_text import PhotoText
from tf_sglstm.storage import atomic, parsing
from tf_sglstm.text.proper_names import capitalised_runs, proper_names
from tf_sglstm.text.tokens import folded
from tf_sglstm.text.towns import is_well_known_place

FILE = "names.npz"
FEWEST_PHOTOS, MOST_PHOTOS = 3, 200
# Chosen on validation photos. A likeness is a cosine, once the usual feature is taken away.
LEAST_LIKENESS = 0.5  # of a name's photos to each other
THRESHOLD_SHARE = 0.78  # of that likeness, which another photo needs
OUTLIER_SHARE, MOST_FAVOUR = 0.6, 2.0
MOST_UNNAMED = 10  # other photos that would get a name, for each that has it
ONE_SUBJECT = 0.72  # a likeness at which any number may, as in a collection of one pet
MOST_COMPARED = 2000
# Nationalities, letters and abbreviations have capitals too.
NOT_A_NAME = re.compile(
    r"[A-Z]{1,3}|[A-Z][a-z]+(?:ian|ican|ean|ese|ish)|French|Greek|Thai|German|Dutch|Asian"
)
AFTER_A = 0.25  # the share of its uses after "a" or "an" that makes a word a kind of thing
SAME_PHOTOS = 0.7  # the share of its photos that makes a name only another's companion

FeaturesOf = Callable[[Sequence[str]], np.ndarray]  # from photos' keys to [photos, width]
# A name on the owner's list is far likelier than one of the bank's thousands.
LISTED_BONUS = 2.0  # on the usual bias, as a logit
MOST_CHARACTERS = 100


class Name(NamedTuple):
    concept: Concept
    photos: tuple[str, ...]  # the keys of those that show it, the most typical first
    direction: np.ndarray  # [width]. Its product with a photo's feature is their likeness.
    threshold: float


@dataclass(frozen=True)
class Names:
    names: Sequence[Name]
    usual: np.ndarray  # [width]: what every photo has in common, which says nothing of a name

    @classmethod
    def load(cls, folder: Path) -> "Names | None":
        """Returns a model folder's learned names, or None if it has none."""
        if not (folder / FILE).exists():
            return None
        arrays = parsing.read_arrays(folder / FILE)
        with parsing.fields_of(folder / FILE):
            rows = zip(json.loads(arrays["names"].item()), arrays["directions"], strict=True)
            names = [Name(Concept(*c), tuple(keys), own, float(t)) for (c, keys, t), own in rows]
            return cls(names, arrays["usual"])

    def save(self, folder: Path) -> None:
        """Writes them into a model folder."""
        rows = [(name.concept, name.photos, name.threshold) for name in self.names]
        arrays = {
            "names": np.array(json.dumps(rows)),
            "directions": np.array([name.direction for name in self.names], np.float32),
            "usual": self.usual,
        }
        atomic.write_arrays(folder / FILE, arrays)

    def detect(self, pooled: np.ndarray) -> list[Concept | None]:
        """For each photo the name that it is most like, if it passes that name's threshold."""
        if not self.names:
            return [None] * len(pooled)
        likeness = unit(pooled - self.usual) @ np.stack([name.direction for name in self.names]).T
        nearest = [self.names[index] for index in likeness.argmax(1)]
        return [
            name.concept if best >= name.threshold else None
            for name, best in zip(nearest, likeness.max(1), strict=True)
        ]


def unit(vectors: np.ndarray) -> np.ndarray:
    """Returns the vectors scaled to length 1."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def learn_names(
    texts: Iterable[tuple[str, PhotoText]],
    features_of: FeaturesOf,
    bank: Bank,
    taught: Mapping[str, Sequence[str]] | None = None,
) -> Names:
    """Returns the taught names, and those in the texts whose photos look alike.

    `texts` has each photo's key and text. `taught` has names with the keys of their photos.
    """
    keys_of, people = defaultdict[str, list[str]](list), set[str]()
    spellings = defaultdict[str, Counter[Concept]](Counter)
    doubted = Counter[str]()  # as a word that names a thing, too
    after_a = Counter[str]()
    everything: list[str] = []
    for key, own in texts:
        if len(everything) < MOST_COMPARED:
            everything.append(key)
        people.update(word.lower() for name in own.people for word in [name, *name.split()])
        found = dict(_names_in(own, bank))
        doubted.update(concept.name.lower() for concept in found if not found[concept])
        doubted.update(word.lower() for word in own.keywords if bank.find(word) is not None)
        after_a.update(n.text.lower() for n in proper_names(own.text) if n.before in ("a", "an"))
        for concept in filter(found.get, found):
            spellings[concept.name.lower()][concept] += 1
        # A tag has often lost its capitals, so it counts only for a name that is certain elsewhere.
        for form in map(
            _joined, [*_possible_names(own.text), *(c.name for c in found), *own.keywords]
        ):
            if len(keys := keys_of[form]) < MOST_PHOTOS and key not in keys:
                keys.append(key)
    given = (taught or {}).items()
    names = [teach(name, keys, features_of(keys), bank) for name, keys in given if keys]
    candidates: list[Name] = []
    others = functools.cache(lambda: dict(zip(everything, features_of(everything), strict=True)))
    for lower, spelled in spellings.items():
        keys, is_name = keys_of[_joined(lower)], 2 * spelled.total() >= doubted[lower]
        if len(keys) >= FEWEST_PHOTOS and is_name and lower not in people:
            concept = spelled.most_common(1)[0][0]
            pooled = features_of(keys)
            if _is_common_noun(concept, after_a[lower] / spelled.total(), pooled, bank):
                continue
            name = _if_alike(concept, keys, pooled, bank)
            rest = [own for key, own in others().items() if key not in keys] if name else []
            candidates += [name] if name and _stands_out(name, rest, bank) else []
    # The most often written comes first: a part of it, such as "Zorvan", has all its photos too.
    uses = {name.concept: spellings[name.concept.name.lower()].total() for name in candidates}
    for name in sorted(candidates, key=lambda name: (-uses[name.concept], -name.threshold)):
        shared = (len(set(name.photos) & set(other.photos)) for other in names)
        is_new = all(other.concept.name.lower() != name.concept.name.lower() for other in names)
        if is_new and max(shared, default=0) < SAME_PHOTOS * len(name.photos):
            names.append(name)
    return Names(names, bank.usual)


def teach(name: str, keys: Sequence[str], pooled: np.ndarray, bank: Bank) -> Name:
    """Returns a name for photos that the owner says show it. They need not look alike."""
    if shows_people(pooled, bank):
        raise InputError(
            f"These photos show people, so “{name}” is not learned. A person is named only from "
            "a photo's own metadata, never from a likeness."
        )
    return _name(as_concept(name), keys, pooled, bank)


def shows_people(pooled: np.ndarray, bank: Bank) -> bool:
    """True if most of the photos have a person as their subject."""
    return bool((pooled @ bank.person > 0).mean() > 0.5)


def _names_in(own: PhotoText, bank: Bank) -> Iterator[tuple[Concept, bool]]:
    """Each with whether it is certainly a name."""
    for line in [*own.text.split("\n"), *own.keywords, own.album]:
        for name in proper_names(line):
            known = bank.find(name.text)
            is_region = known is None and is_well_known_place(name.text)
            if not (is_region or name.before == "by" or NOT_A_NAME.fullmatch(name.text)):
                article = "the" if name.has_the else ""
                if known is not None and bank.is_proper[known]:
                    article = bank.concepts[known].article
                yield Concept(name.text, article, is_proper=True), name.is_certain


def _possible_names(text: str) -> Iterator[str]:
    """Yields the hashtags, and each part of a run of capitals, as in "Zorvan Keep Sunset"."""
    yield from re.findall(r"#(\w+)", text)
    for run in capitalised_runs(text):
        ends = itertools.combinations(range(len(run) + 1), 2)
        yield from (" ".join(run[a:b]) for a, b in ends if b - a <= LONGEST_NAME)


def _joined(name: str) -> str:
    """Returns the name as a hashtag has it."""
    return "".join(filter(str.isalnum, folded(re.sub("['’]s$", "", name))))


def _is_common_noun(concept: Concept, after_a: float, pooled: np.ndarray, bank: Bank) -> bool:
    """Some have a capital too: "a Roomba", "playing Frisbee", or "my Beagle" under a beagle."""
    index = bank.find(concept.name)
    if index is None:
        return after_a >= AFTER_A
    is_shown = bank.confidences(pooled)[:, index].mean() >= NAME_ABOVE
    known = bank.concepts[index]
    return not known.is_proper and bool(after_a >= AFTER_A or not known.name.islower() or is_shown)


def with_favoured_concepts(bank: Bank, texts: Iterable[str]) -> Bank:
    """Returns the bank with the concepts that the texts mention made likelier."""
    counts = Counter(i for text in texts for i in {noun.concept for noun in bank.mentions(text)})
    biases = bank.biases.copy()
    biases[list(counts)] += np.minimum(np.log1p(list(counts.values())), MOST_FAVOUR)
    return dataclasses.replace(bank, biases=biases)


def _likeness_to_the_rest(centred: np.ndarray) -> np.ndarray:
    return (centred * unit(centred.sum(0) - centred)).sum(1)


def _if_alike(concept: Concept, keys: Sequence[str], pooled: np.ndarray, bank: Bank) -> Name | None:
    likeness = _likeness_to_the_rest(unit(pooled - bank.usual))
    core = np.flatnonzero(likeness >= OUTLIER_SHARE * np.median(likeness))
    if len(core) < FEWEST_PHOTOS or shows_people(pooled[core], bank):
        return None
    name = _name(concept, [keys[index] for index in core.tolist()], pooled[core], bank)
    return name if name.threshold > THRESHOLD_SHARE * LEAST_LIKENESS else None


def _stands_out(name: Name, rest: Sequence[np.ndarray], bank: Bank) -> bool:
    """In a collection of old buildings, the photos under any story look alike."""
    if name.threshold >= THRESHOLD_SHARE * ONE_SUBJECT or not rest:
        return name.threshold >= THRESHOLD_SHARE * ONE_SUBJECT
    passing = unit(np.array(rest) - bank.usual) @ name.direction >= name.threshold
    return bool(passing.sum() <= min(MOST_UNNAMED * len(name.photos), len(rest) / 4))


def _name(concept: Concept, keys: Sequence[str], pooled: np.ndarray, bank: Bank) -> Name:
    centred = unit(pooled - bank.usual)
    likeness = _likeness_to_the_rest(centred) if len(keys) > 1 else np.ones(1)
    threshold = THRESHOLD_SHARE * max(float(np.median(likeness)), LEAST_LIKENESS)
    subject = bank.subject(bank.confidences(pooled).mean(0))
    lineage = [] if subject is None else [bank.concepts[i] for i in bank.lineage(subject)]
    kind = next((each.name for each in lineage if not each.is_proper), "")
    typical = tuple(keys[index] for index in np.argsort(-likeness, kind="stable"))
    return Name(concept._replace(kind=kind), typical, unit(centred.sum(0)), threshold)


def read_names(path: Path) -> list[Concept]:
    """Returns the names in a file of one a line."""
    concepts = {}
    for number, line in enumerate(parsing.read_lines(path), 1):
        if len(line) > MOST_CHARACTERS or "\t" in line.strip():
            raise InputError(f"{path}, line {number}: expected one short name a line.")
        if (concept := as_concept(line)).name:
            concepts[concept.name.lower()] = concept
    if not concepts:
        raise InputError(f"{path} has no names. It takes one a line.")
    return list(concepts.values())


def with_listed_names(bank: Bank, path: Path, matcher: Matcher) -> Bank:
    """Returns the bank with the file's names added, or made likelier if it has them."""
    listed, biases = read_names(path), bank.biases.copy()
    bank = dataclasses.replace(bank, listed=frozenset(each.name.lower() for each in listed))
    known = [bank.find(concept.name) for concept in listed]
    biases[[index for index in known if index is not None]] += LISTED_BONUS
    new = [concept for concept, index in zip(listed, known, strict=True) if index is None]
    if not new:
        return dataclasses.replace(bank, biases=biases)
    texts = matcher.embed_texts([f"a photo of {concept.phrase}" for concept in new])
    scale = np.linalg.norm(bank.embeddings, axis=1).mean()
    added = np.full(len(new), np.median(bank.biases) + LISTED_BONUS, np.float32)
    return dataclasses.replace(
        bank,
        concepts=[*bank.concepts, *new],
        embeddings=np.concatenate([bank.embeddings, texts * scale]),
        biases=np.concatenate([biases, added]),
    )
