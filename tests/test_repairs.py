"""Phrases, and what no caption may say: of people, of unread writing, and in the user's words."""

import pytest
from doors import built_in_bank as bank
from hypothesis import given
from hypothesis import strategies as st

from tf_sglstm.captioning.people import without_gender
from tf_sglstm.captioning.repairs import Limits
from tf_sglstm.captioning.wording import with_subject
from tf_sglstm.captioning.writers.styles import as_title
from tf_sglstm.concepts.phrases import cut_after, cut_before, first_repeat, phrases_of


@pytest.mark.parametrize(
    "phrased",
    [
        "A dog|is running on a beach|at sunset",
        "A man and a woman|in black and white coats|near a building",
        'A wall|with a sign|that says "Keep in lane, please"',
        "A marimba|is sitting next to a drum",
        "A view of St. Ives|with a flag|on it",
    ],
)
def test_a_sentence_could_end_after_each_phrase(phrased):
    text = phrased.replace("|", " ") + "."
    assert "|".join(text[start:end] for start, end in phrases_of(text)) == phrased


@pytest.mark.parametrize(
    ("sentence", "sound"),
    [
        ("A plate with a salad and a salad.", "A plate with a salad."),
        ("A marimba is sitting next to a marimba.", "A marimba."),
        ("A Christmas Christmas Christmas tree.", ""),
        ("Two white boats side by side on white sand.", None),
    ],
)
def test_a_sentence_ends_before_it_repeats_itself(sentence, sound):
    place = first_repeat(sentence)
    assert (place and cut_before(sentence, place)) == sound


@pytest.mark.parametrize(
    ("sentence", "wanted"),
    [
        ("A girl in a bikini is playing in the sand.", "A girl is playing in the sand."),
        ("A boy wearing a diaper and a hat on a lawn.", "A boy on a lawn."),
        ("A naked baby in a bath.", "A baby in a bath."),
        ("An attractive young woman in a red coat.", "A young woman in a red coat."),
        ("An overweight black man on a bench.", "A man on a bench."),
        ("An Asian elephant and a black dog with a man.", None),
        ("A woman in a black dress holds a large cake.", None),
        ("A Muslim woman wearing a hijab in a market.", "A woman in a market."),
        ("A monk is walking on a road.", "A person is walking on a road."),
        ("A man in a wheelchair is in a park.", "A man is in a park."),
        ("A man sits under a tree with a thick trunk.", None),
        ("A woman is walking a boxer on a path.", None),
        ("Ida in a bikini on a beach.", "Ida on a beach."),
        ("Naked toddlers in a pool.", "Toddlers in a pool."),
        ("A half-naked boy on a lawn.", "A boy on a lawn."),
        ("A girl in a swimming suit on a beach.", "A girl on a beach."),
        ("A child in a garden is not wearing any clothes.", "A child in a garden."),
        ("A toddler with no shirt on is playing.", "A toddler."),
        ("A fat bearded man on a bench.", "A bearded man on a bench."),
        ("A woman in a white shirt and skinny jeans.", "A woman in a white shirt and jeans."),
        ("A monk seal near a patient dog.", None),
        ("A man with two bald eagles and a brown baby bear.", None),
        ("A woman is walking between tree trunks.", None),
        ("Two boxers are fighting in a ring.", None),
        ("A cat sits on the picture frame.", None),
        ("A Christmas Christmas Christmas tree.", "A Christmas tree."),
        ("A sunset over a lake in this image.", "A sunset over a lake."),
    ],
)
def test_it_is_careful_of_people(sentence, wanted):
    assert Limits(bank()).repaired(sentence) == (wanted or sentence)


@pytest.mark.parametrize(
    ("sentence", "wanted"),
    [
        ('A pier with a sign that says "Brighton Pier".', None),
        ('A pier with a sign that says "Margate Pier".', "A pier with a sign."),
        ("A runner wearing the number 20 on a track.", None),
        ("A runner wearing the number 2 on a track.", "A runner on a track."),
        ('A red "STOP" sign on a street.', "A red sign on a street."),
        ("A man is shaking hands with Barack Obama.", "A man is shaking hands."),
        ("A view of the Golden Gate Bridge at dusk.", ""),
        ("A view of Bora Bora, Tahiti, with its reef.", "A view of Bora Bora, with its reef."),
        ("A view of Bora Bora, Tahiti.", "A view of Bora Bora."),
        ('A door with a sign that says, "Stop".', "A door with a sign."),
        ("Obama is speaking.", ""),
        ("A door with a sign that says open all night.", "A door with a sign."),
        ("A Ferris wheel near a man in a T-shirt.", None),
        ("A dog with Ida in Bora Bora.", None),
    ],
)
def test_writing_and_names_stay_only_if_read_or_given(sentence, wanted):
    limits = Limits(bank(), ["Ida in Bora Bora"], read_writing=lambda: "BRIGHTON\nPIER\n20")
    assert limits.repaired(sentence) == (sentence if wanted is None else wanted)


WORDS = 'a A the in with and is woman girl bikini black dog "Hi" 32 Paris on, . naked sign'.split()


@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=12).map(" ".join))
def test_a_repair_leaves_nothing_to_repair(sentence):
    limits = Limits(bank(), banned=["dog", ""], shows_people=True, read_writing=str)
    repaired = limits.repaired(sentence)
    assert not any(word in repaired.lower() for word in ("bikini", "naked", "dog", "hi", "32"))
    assert all(cut_after(repaired, end) for _, end in phrases_of(repaired) if end)


@pytest.mark.parametrize(
    ("sentence", "wanted"),
    [
        ("A woman holds her son.", "A person holds their child."),
        ("A man and a woman wave at him.", "Two people wave at them."),
        (
            "An actress with two girls. She is smiling.",
            "An actor with two children. The person is smiling.",
        ),
        ("A female runner on the Isle of Man.", "A runner on the Isle of Man."),
        ("Guy Smith gives her a cowboy hat.", "Guy Smith gives them a cowboy hat."),
        ("A woman grooms a horse.", "A person grooms a horse."),
        ("A snowman near a man-made lake.", "A snowman near a man-made lake."),
    ],
)
def test_no_gender(sentence, wanted):
    assert without_gender(sentence, bank(), ["Guy Smith"]) == wanted


@pytest.mark.parametrize(
    ("subject", "sentence", "wanted"),
    [
        ("ohwx dog", "A small brown beagle runs on a beach.", "ohwx dog runs on a beach."),
        ("ohwx dog", "A woman is walking a dog.", "A woman is walking ohwx dog."),
        ("ohwx dog", "A close-up of a dog.", "A close-up of ohwx dog."),
        ("ohwx dog", "A red sofa.", "ohwx dog, a red sofa."),
        ("ohwx dog", "A cat and dog on a sofa.", "A cat and ohwx dog on a sofa."),
        ("sks", "A table with two flasks.", "sks with two flasks."),
        (
            "ohwx woman",
            "Two people with a couple of dogs.",
            "ohwx woman, two people with a couple of dogs.",
        ),
        ("ohwx horse", "Blakken the horse is grazing.", "ohwx horse is grazing."),
        ("sks woman", "A hiker with a dog.", "sks woman with a dog."),
        ("ohwx", "A red car on a road.", "ohwx on a road."),
    ],
)
def test_the_subjects_exact_words_take_its_place(subject, sentence, wanted):
    assert with_subject(sentence, subject, bank()) == wanted


def test_a_title_is_the_captions_beginning():
    caption = "A woman is wearing a red coat on a bridge with a dog at her side."
    assert as_title(caption) == "Woman wearing a red coat on a bridge"
    assert as_title("Two men are sitting on a long bench watching a match.").endswith("match")
