"""Turns public lists of names into the concept bank's: filtered, spelled for a sentence, and each
under its more general kind. WordNet gives the kinds, and a corpus of captions shows what is common.
"""

import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import inflect

from tf_sglstm.text import wordnet

HERE = Path(__file__).parent
FOOD = ["food.n.01", "food.n.02"]
# Lists of one sort of thing, with the WordNet sense that holds them all.
SPECIALIST_LISTS = {
    "birds": ["bird.n.01"],
    "insects": ["insect.n.01"],
    "flowers": ["plant.n.02"],
    "plants": ["plant.n.02"],
    "food101": FOOD,
    "dishes": FOOD,
}
VISUAL_LISTS = ("imagenet", "lvis", "places365")  # Each name is something that a photo can show.
TAG_LISTS = ("pets", "ram_tags", "open_images_common", "open_images")  # They hold much else.
VISIBLE = """animal.n.01 plant.n.02 fungus.n.01 food.n.01 food.n.02 artifact.n.01 plant_part.n.01
    geological_formation.n.01 body_of_water.n.01 land.n.04 vegetation.n.01 tract.n.01""".split()
# What to call a thing when unsure of its name. Most of WordNet's ancestors are not such words: to
# it a car is a container. A name with no number has its first sense.
KINDS = """animal dog cat bird fish snake lizard turtle:2 frog salamander
    crocodile=crocodilian_reptile insect butterfly moth beetle bee ant dragonfly grasshopper spider
    crab lobster:2 snail jellyfish:2 coral:4 monkey ape lemur bear fox wolf whale:2 dolphin:2 shark
    seal:9 owl duck goose swan parrot eagle hawk heron:2 gull:2 penguin woodpecker hummingbird
    pigeon chicken:2 horse cow=cattle sheep goat pig=swine deer antelope rabbit squirrel rodent
    elephant dinosaur plant:2 tree flower fern cactus grass fungus mushroom=basidiomycete food
    fruit=edible_fruit vegetable soup stew:2 salad sandwich cake:3 pie bread pastry:2 dessert candy
    cheese meat seafood pasta:2 sauce drink=beverage cocktail wine coffee vehicle car truck bus
    train motorcycle bicycle boat ship aircraft airplane building house church:2 tower bridge
    castle:2 stadium store=mercantile_establishment restaurant room fence road statue
    musical_instrument guitar piano drum tool weapon gun knife sword furniture chair table:2 bed
    appliance=home_appliance computer phone=telephone camera clock=timepiece lamp:2 machine
    toy=plaything ball bag bottle box cup jar basket pot hat shoe=footwear shirt dress coat jewelry
    book:2 mountain lake river field""".split()
# Too vague to be worth saying, or true of nearly any photo.
VAGUE = set(
    """artifact object thing whole unit item article product goods commodity consumer structure
    construction device instrument instrumentality equipment implement apparatus mechanism
    machinery system covering cover surface layer material stuff part piece component fixture
    facility area way line point edge side top bottom front back end center corner base form design
    pattern creation work representation image photo photograph picture snapshot portrait selfie
    art artwork level opening support set block square circle rectangle triangle round strip stripe
    sheet panel frame display model type font graphics graphic texture print decoration ornament
    accessory supply ware wear gear attire apparel clothing garment outerwear sleeve collar
    background land ground space spot lot property home nature wildlife fauna flora organism
    creature beast vertebrate invertebrate mammal carnivore herbivore predator pet livestock young
    baby adult male female giant cuisine ingredient produce recipe foodstuff staple nutriment
    course delicacy serving helping portion light lighting shade shadow architecture engineering
    infrastructure transport conveyance handle grip holder hold stand catch shot still detail view
    range fastener restraint mini control patch bank topping treats media excavation enclosure
    establishment housing accommodation furnishing airline cast chap continent dive dollar downhill
    exit flash freckle gargle kit load miniature monochrome movie documentary telephony""".split()
)
# Slurs, also inside the names of plants and dishes, and what nobody wants said of a private photo.
UNWANTED = re.compile(
    r"\b(?:gyps[yi]\w*|squaw\w*|kaff?ir|hottentot|jews?|jewish|negr\w+|nigg\w+|fagg?ots?|coolie"
    r"|chinaman|darkie|pickaninny|golliwog|moros|redskin|indian(?= (?:squaw|head))|midget|bitch|ass"
    r"|cock|dick|tits?(?<!\w tit)|puss\w*|nipple\w*|breast|rape|lingerie|bra|brassiere|panties"
    r"|under(?:wear|pants|garment|clothes)|briefs|negligee|garter(?! snake)|condom|dildo"
    r"|thong|vibrator|sex\w*|eskimo"
    r"|fetish|bondage|nude|swastika|slum|ghetto|asylum|psychiatric|drug|narcotic|bong"
    r"|crapper|potty|jockstrap|tampon|sanitary|underdrawers|gag|bedpan|nursing home|electric chair"
    r"|\w+ film|film noir|mountain snowy)\b",
    re.IGNORECASE,
)
COMMON = 12  # uses in the corpus, from which a word is taken in its everyday sense
COUNTABLE = "animal.n.01 building.n.01 housing.n.01 room.n.01 vehicle.n.01 tree.n.01".split()
# Captions are too few, or too careless, to show that these take no article.
MASS_NOUNS = """armor asphalt basil cargo chess cinnamon decor denim detergent fabric footwear
    garlic ginger ham hardware ivy laundry linen mail mulch polish pollen porcelain powder sauce
    scenery sesame shampoo silk stock tableware transport""".split()
KINDS_OF_IMAGE = set("map chart diagram screenshot document drawing painting logo".split())
FEWEST_SIGNS = 6  # uses with an article or with none, from which the corpus decides
LONGEST = 4  # words in a name
LANDMARK_KINDS = """mosque cathedral castle palace temple museum tower bridge fort monument pagoda
    monastery memorial basilica mausoleum""".split()
_english = inflect.engine()


@dataclass
class Name:
    text: str
    article: str
    plural: str
    kind: str
    prompt: str  # what SigLIP reads
    uses: int = 0  # in the corpus
    lists: int = 1  # that hold it
    is_proper: bool = False


class Corpus:
    """How often captions use each phrase, and whether they put "a" before it."""

    def __init__(self, sentences: Sequence[str]) -> None:
        self._counts = Counter[str]()
        self._with_article, self._bare = Counter[str](), Counter[str]()
        for sentence in sentences:
            words = re.findall(r"[\w'-]+", sentence.lower())
            for start, word in enumerate(words):
                self._counts.update(
                    " ".join(words[start:end])
                    for end in range(start + 1, min(start + 3, len(words)) + 1)
                )
                ends_phrase = {*words[start + 1 : start + 2]} <= wordnet.FUNCTION_WORDS
                if ends_phrase and {"a", "an"} & set(words[max(0, start - 2) : start]):
                    self._with_article[word] += "of" not in words[max(0, start - 2) : start]
                elif ends_phrase and words[start - 1] in ("of", "with", "on", "in", "some"):
                    self._bare[word] += 1

    def uses(self, phrase: str) -> int:
        return self._counts[phrase.lower()]

    def is_countable(self, noun: str, otherwise: bool) -> bool:
        if self._with_article[noun] + self._bare[noun] < FEWEST_SIGNS:
            return otherwise
        return self._with_article[noun] > 0.4 * self._bare[noun]


def all_names(lists: Path, corpus: Corpus) -> list[Name]:
    """`lists` is a folder of text files, a name a line."""
    listed = Lists(corpus)
    for file, roots in SPECIALIST_LISTS.items():
        for line in _lines(lists / f"{file}.txt"):
            listed.add_member(line, roots, file)
    for file in (*VISUAL_LISTS, *TAG_LISTS):
        for line in _lines(lists / f"{file}.txt"):
            listed.add_thing(line, file)
    names = listed.names() | {name.text.lower(): name for name in _own_names("others", corpus)}
    landmarks = list(_own_names("landmarks", corpus))
    landmarks += _more_landmarks(lists, landmarks, corpus)
    names |= {name.text.lower(): name for name in landmarks}
    for kind in {name.kind for name in landmarks} - names.keys():
        names[kind] = _common_noun(kind, "", corpus, True)
    for name in names.values():
        name.kind = names[name.kind.lower()].text if name.kind.lower() in names else ""
    for name in names.values():  # Two synonyms may each have become the other's kind.
        if name.kind and names[name.kind.lower()].kind == name.text:
            name.kind = ""
    return [name for _, name in sorted(names.items())]


class Lists:
    """Collects names, each with its WordNet sense or else that of its last words."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._senses: dict[str, tuple[str, Any, bool]] = {}  # text, sense, whether it is its own
        self._files: dict[str, set[str]] = {}

    def add_member(self, line: str, roots: Sequence[str], file: str) -> None:
        """A butterfly may be called a blue, and a dish a plate, but these words are not theirs."""
        text = _spelled(re.sub(r" \(.*", "", line))
        if self._corpus.uses(text) >= COMMON:  # The other lists have it, in its everyday sense.
            return
        sense, head = _sense_of_ending(text, roots)
        is_everyday = head and self._corpus.uses(head) >= COMMON
        if is_everyday and not _sense(head, roots, usual_only=True):
            sense, head = None, ""
        self._add(text, sense or _synset(roots[0]), head == text.lower(), file)
        if sense and not is_everyday:  # "warbler", so that an unsure detector can say it
            self._add(_spelled(head), sense, True, file)

    def add_thing(self, line: str, file: str) -> None:
        plain, _, hint = line.removesuffix(")").partition(" (")
        for text in map(_spelled, re.split(" / | or ", plain)):
            is_trusted = file in VISUAL_LISTS and " / " not in plain and " or " not in plain
            sense, head = _sense_of_ending(text, VISIBLE, usual_only=not is_trusted, hint=hint)
            if not sense:
                if is_trusted and not _sense_of_ending(text, ["person.n.01"], usual_only=True)[0]:
                    self._add(text, _synset("entity.n.01"), False, file)
                continue
            before = text[: -len(head)].strip()
            named = before and is_trusted and _sense(before, [sense.name()])
            if named and self._corpus.uses(before) < COMMON:  # "bittern bird" is a bittern.
                text, sense, head = before, named, before.lower()
            is_whole = head == text.lower()
            if is_whole and self._corpus.uses(text) and not _is_under(sense, ["animal.n.01"]):
                sense = _sense(text, ["produce.n.01"]) or sense  # A tomato is no herb.
            is_known = file != "open_images" and self._corpus.uses(text) >= 2
            if is_whole or is_trusted or (is_known and head not in VAGUE):
                self._add(text, sense, is_whole, file)

    def _add(self, text: str, sense: Any, is_own: bool, file: str) -> None:
        is_usable = re.fullmatch(r"[^\W\d_][\w.' -]+", text) and len(text.split()) <= LONGEST
        if is_usable and text.lower() not in VAGUE and not UNWANTED.search(text):
            self._senses.setdefault(text.lower(), (text, sense, is_own))
            self._files.setdefault(text.lower(), set()).add(file.removesuffix("_common"))

    def names(self) -> dict[str, Name]:
        usual_name = _kinds() | {_synset("food.n.02"): "food"}
        self._senses |= {text: (text, sense, True) for sense, text in _kinds().items()}
        by_use = sorted(self._senses.values(), key=lambda each: -self._corpus.uses(each[0]))
        for text, sense, is_own in by_use:
            if is_own and _singular(text) == text:
                usual_name.setdefault(sense, text)
        names = {}
        for text, sense, _ in by_use:
            if _singular(text) != text and _singular(text).lower() in self._senses:
                continue
            is_food = _is_under(sense, FOOD) and not _is_under(sense, ["edible_fruit.n.01"])
            name = _common_noun(text, _kind(text, sense, usual_name), self._corpus, not is_food)
            if _is_under(sense, COUNTABLE) and not name.plural:
                name.article, name.plural = _english.a(text).split()[0], _plural(text)
            if name.uses < COMMON and (sort := _sort_of(sense)) and sort not in text.split():
                name.prompt += f", a type of {sort}"
            name.lists = len(self._files.get(text.lower(), "1"))
            names[text.lower()] = name
        return names


def _kind(text: str, sense: Any, usual_name: dict[Any, str]) -> str:
    """Its commoner synonym, or else the nearest ancestor that is in KINDS or that it ends in."""
    if usual_name.get(sense, text) != text:
        return usual_name[sense]
    for ancestor in sense.closure(lambda each: each.hypernyms()):
        kind = usual_name.get(ancestor, text)
        if kind != text and (kind in _kinds().values() or text.endswith(f" {kind}")):
            return kind
    return ""


@functools.cache
def _kinds() -> dict[Any, str]:
    entries = (re.findall(r"(\w+)(?:=(\w+))?(?::(\d))?", entry)[0] for entry in KINDS)
    return {
        _synset(f"{other or name}.n.0{number or 1}"): name.replace("_", " ")
        for name, other, number in entries
    }


def _own_names(file: str, corpus: Corpus) -> Iterator[Name]:
    kind = ""
    for line in _lines(HERE / f"{file}.txt"):
        if line.startswith("["):
            kind = line.strip("[]")
        elif not line.startswith("#"):
            for entry in line.split(" | "):
                [(article, text)] = re.findall(r"^(?:(an?|the) )?([^,]+)", entry)
                plural = _plural(text) if article in ("a", "an") else text * text.endswith("s")
                is_proper = file == "landmarks"
                prompt = entry if {kind, text} & KINDS_OF_IMAGE else f"a photo of {entry}"
                plural = "" if is_proper else plural
                yield Name(text, article, plural, kind, prompt, corpus.uses(text), 3, is_proper)


def _more_landmarks(lists: Path, known: Sequence[Name], corpus: Corpus) -> list[Name]:
    """Those of the public lists that say their kind, and that share no rare word with one known."""

    def rare_words(text: str) -> set[str]:
        return {word for word in re.findall(r"\w+", text.lower()) if corpus.uses(word) < 40}

    taken, found = {word for name in known for word in rare_words(name.prompt)}, []
    for line in [*_lines(lists / "landmarks.txt"), *_lines(lists / "world_heritage.txt")]:
        words = line.removeprefix("The ").split()
        text, kind = " ".join(words), words[-1].lower()
        is_plain = len(words) <= LONGEST and re.fullmatch(r"[\w .'-]+", text)
        if (
            kind in LANDMARK_KINDS
            and is_plain
            and rare_words(text)
            and not rare_words(text) & taken
        ):
            article = "" if kind in ("castle", "cathedral", "palace", "fort") else "the"
            prompt = f"a photo of {article} {text}"
            kind = {"memorial": "monument", "basilica": "church"}.get(kind, kind)
            found.append(Name(text, article, "", kind, prompt, is_proper=True))
            taken |= rare_words(text)
    return found


def _common_noun(text: str, kind: str, corpus: Corpus, countable_if_rare: bool) -> Name:
    last = text.lower().split()[-1]
    if _singular(text) != text or last in ("binoculars", "tights"):
        article, plural = "", text
    elif last in MASS_NOUNS or (last == "chicken" and not countable_if_rare):
        article = plural = ""
    elif corpus.is_countable(last, countable_if_rare):
        article, plural = _english.a(text).split()[0], _plural(text)
    else:
        article = plural = ""
    prompt = " ".join(f"a photo of {article} {text}".split())
    return Name(text, article, plural, kind, prompt, corpus.uses(text))


def _plural(text: str) -> str:
    if " of " in text:
        return text.replace(text.split(" of ")[0], _plural(text.split(" of ")[0]), 1)
    *before, last = text.split()
    plural = _english.plural_noun(last.lower())
    return " ".join([*before, last[:-1] + plural[len(last) - 1 :] if last[0].isupper() else plural])


def _singular(text: str) -> str:
    *before, last = text.split()
    forms = wordnet.load()._morphy(last.lower(), "n") if re.search("[^siu]s$", last) else []
    return (
        " ".join([*before, min(forms, key=len)])
        if forms and min(forms, key=len) != last.lower()
        else text
    )


def _spelled(text: str) -> str:
    """In lower case, but for the words that WordNet writes with a capital."""
    whole = wordnet.load().lemmas(text.replace(" ", "_"), "n")
    if spellings := [each.name() for each in whole if _is_under(each.synset(), VISIBLE)]:
        return max(spellings).replace("_", " ")  # Lower case sorts last.

    def word(match: re.Match[str]) -> str:
        known = [e.name() for e in wordnet.load().lemmas(match[0]) if not e.name().isupper()]
        is_owner = match[0].endswith("'s") and not wordnet.load().lemmas(match[0][:-2].lower(), "v")
        opens_name = match[0] in ("New", "St", "Saint", "San", "Santa", "Amazon", "Cape")
        if opens_name or (is_owner and match[0][0].isupper()):
            return match[0]
        return max(known, default=match[0].lower())

    return re.sub(r"[\w']+", word, text.replace("’", "'"))


def _sense_of_ending(
    text: str, roots: Sequence[str], usual_only: bool = False, hint: str = ""
) -> tuple[Any, str]:
    """The sense of the longest ending of `text` that has one under `roots`, and that ending."""
    words = text.lower().split()
    for start in range(len(words)):
        if sense := _sense(" ".join(words[start:]), roots, usual_only, hint):
            return sense, " ".join(words[start:])
    return None, ""


def _sense(phrase: str, roots: Sequence[str], usual_only: bool = False, hint: str = "") -> Any:
    key = phrase.lower().replace(" ", "_")
    senses = wordnet.load().synsets(key, "n")
    if usual_only:  # "Sparkle" and "carry" are things only in some rare sense.
        uses = Counter[str]()
        for lemma in wordnet.load().lemmas(key):
            uses[lemma.synset().pos()] += lemma.count()
        is_mostly_noun = 2 * uses["n"] >= uses.total()
        senses = senses[:1] if is_mostly_noun and not key.endswith("ing") else []
    senses = [sense for sense in senses if _is_under(sense, roots) and not _is_offensive(sense)]
    hinted = [sense for sense in senses if hint and hint.split()[0] in _gloss(sense)]
    return next(iter(hinted or senses), None)


def _gloss(sense: Any) -> str:
    return " ".join([sense.definition(), *(each.name() for each in _ancestors(sense))])


def _sort_of(sense: Any) -> str:
    """A rare name often means something else too, so SigLIP is told what sort of thing it is."""
    sorts = "bird.n.01 dog.n.01 cat.n.01 fish.n.01 insect.n.01 animal.n.01 plant.n.02 food.n.01"
    found = [name for name in [*sorts.split(), "food.n.02"] if _is_under(sense, [name])]
    return found[0].split(".")[0] if found else ""


def _is_offensive(sense: Any) -> bool:
    usages = {usage.lemma_names()[0] for usage in sense.usage_domains()}
    return bool(usages & {"ethnic_slur", "obscenity", "disparagement", "slang"})


def _is_under(sense: Any, roots: Sequence[str]) -> bool:
    return not _ancestors(sense).isdisjoint(map(_synset, roots))


@functools.cache
def _ancestors(sense: Any) -> set[Any]:
    return {sense, *sense.closure(lambda each: each.hypernyms())}


@functools.cache
def _synset(name: str) -> Any:
    return wordnet.load().synset(name)


def _lines(path: Path) -> list[str]:
    return [line.strip() for line in path.read_text("utf-8").splitlines() if line.strip()]
