"""One search: how a query is read, what it finds, and what it leaves alone."""

import csv
import dataclasses
import os
import shutil
from datetime import date

import numpy as np
import pytest
from doors import Doors, StandInModel, files_in, scene
from PIL import Image

from tf_sglstm import search
from tf_sglstm.library import choices, indexing, opening
from tf_sglstm.library.dates import find_date
from tf_sglstm.photos.library_location import find_library
from tf_sglstm.photos.taken import day_taken
from tf_sglstm.storage import locks, xmp


class StandInMatcher:
    """A text with "like N" in it is `scene(N)`. Any other is like no photo."""

    scale, bias = 1000.0, -10.0

    def __init__(self, _):
        self._model = StandInModel(choices.config_of({}))

    def embed_texts(self, texts):
        [text] = texts
        if "like " not in text:
            return np.eye(1, 768) * 1e-4
        found = self._model.features([scene(seed) for seed in range(12)], None)
        pooled = np.concatenate([each["pooled"] for each in found])
        wanted = np.eye(12)[int(text.split("like ")[1].split()[0])]
        return (np.linalg.pinv(pooled) @ wanted)[None] / 100


def describe(photo, taken="", people=(), city="", keywords=()):
    packet = xmp.Xmp()
    packet.set_text("exif:DateTimeOriginal", taken)
    packet.set_list("Iptc4xmpExt:PersonInImage", people)
    packet.set_list(xmp.KEYWORDS, keywords)
    content = packet.to_bytes().decode()
    if city:
        place = f'xmlns:photoshop="{xmp.NAMESPACES["photoshop"]}" photoshop:City="{city}"'
        content = content.replace("<rdf:Description", f"<rdf:Description {place}", 1)
    photo.with_name(f"{photo.name}.xmp").write_text(content)


@pytest.fixture
def doors(tmp_path, monkeypatch, capsys):
    doors = Doors(tmp_path, monkeypatch, capsys)
    monkeypatch.setattr("tf_sglstm.library.ranking.SiglipMatcher", StandInMatcher)
    a, b, c, d, *_ = doors.add(
        "a.jpg", "b.jpg", "c.jpg", "trips/d.jpg", "2019/e.jpg", "trips/DSC0777.jpg"
    )
    describe(a, "2019-07-01T10:00:00", ["Ida Berg"], "São Paulo")
    describe(b, "2021-05-03T10:00:00", ["Ida Berg", "Rose"], "Nice")
    describe(c, "2019-12-24", keywords=["Puppies", "red rose", "nice view"])
    describe(d, "2020")
    return doors


def found(doors, query, **more):
    return "".join(each.path.stem for each in search(doors.folder, query, **more).matches)


@pytest.mark.parametrize(
    "query, period",
    [
        ("beach in 2019", "1 Jan 2019 to 31 Dec 2019"),
        ("sunset last summer", "1 Jun 2023 to 31 Aug 2023"),
        ("last winter", "1 Dec 2023 to 29 Feb 2024"),
        ("winter 2022", "1 Dec 2022 to 28 Feb 2023"),
        ("may 2019", "1 May 2019 to 31 May 2019"),
        ("on 3rd of may 2019", "3 May 2019"),
        ("2019-05-03", "3 May 2019"),
        ("dogs in may", "1 May to 31 May, in any year"),
        ("on 29 february", "29 Feb, in any year"),
        ("between 2018 and 2020", "1 Jan 2018 to 31 Dec 2020"),
        ("from may to july 2019", "1 May 2019 to 31 Jul 2019"),
        ("november to february 2019", "1 Nov 2018 to 28 Feb 2019"),
        ("from november to february", "1 Nov to 29 Feb, in any year"),
        ("2018-2020", "1 Jan 2018 to 31 Dec 2020"),
        ("before 2019", "up to 31 Dec 2018"),
        ("after may 2019", "from 1 Jun 2019 on"),
        ("last week", "1 Jul 2024 to 7 Jul 2024"),
        ("2 months ago", "1 May 2024 to 31 May 2024"),
        ("yesterday", "9 Jul 2024"),
        *[
            (query, None)
            for query in "may|march of the penguins|sun|second|2 may fight|img_2019|route 66|"
            "9999|summer|in the fall|the last week of term|2019-13-45|٢٠١٩|this may".split("|")
        ],
    ],
)
def test_dates(query, period):
    phrase = find_date(query.split(), date(2024, 7, 10))
    assert (phrase and str(phrase.period)) == period


def test_people_places_and_dates_narrow(doors):
    expected = {
        "ida": "ba",
        "photos of Ida Berg in 2019": "a",
        "Ida's like 1": "b",
        "Ida and Rose": "b",
        "SAO PAULO": "a",
        "in nice": "b",
        "in 2019": "cae",  # e has no date, but its folder has.
        "in may": "b",
        "after 2019": "bd",
        "Ida in 2020": "",
    }
    assert {query: found(doors, query) for query in expected} == expected
    assert search(doors.folder, "Ida at the like 0 in São Paulo in July 2019").note == (
        "Read as “like 0”; person: Ida; place: São Paulo; taken: 1 Jul 2019 to 31 Jul 2019."
    )


def test_words_and_content_rank(doors):
    firsts = {"puppy": "c", "a red rose": "c", "nice view": "c", "0777": "DSC0777", "like 3": "d"}
    for query, stem in firsts.items():
        result = search(doors.folder, query)
        assert (result.matches[0].path.stem, result.is_weak) == (stem, False), query
    assert found(doors, "like 3") == "d" and found(doors, "trip", limit=2) in (
        "dDSC0777",
        "DSC0777d",
    )
    assert search(doors.folder, "giraffe").is_weak


def test_any_text_is_a_safe_query(doors):
    for query in ("", '"', "a AND (b", "known: x*", "\0 \udc80", "'s", "犬", "dog " * 5000, "in -"):
        assert len(search(doors.folder, query).matches) <= 6


def test_a_photo_finds_those_like_it(doors, tmp_path, monkeypatch):
    def of_unit_length(self, photo, features=StandInModel._features):
        own = features(self, photo)
        return own | {"pooled": own["pooled"] / np.linalg.norm(own["pooled"])}

    monkeypatch.setattr(StandInModel, "_features", of_unit_length)
    scene(2, variant=1).save(tmp_path / "other.jpg")
    lines = doors.run("search", doors.folder, tmp_path / "other.jpg", "--paths_only").splitlines()
    assert lines[0] == str(doors.folder / "c.jpg") and len(lines) < 6


def test_it_follows_the_files_and_reads_only_what_changed(doors, monkeypatch):
    assert found(doors, "Ida") == "ba"
    entered, enter = [], indexing.enter
    monkeypatch.setattr(indexing, "enter", lambda *a: entered.extend(a[1]) or enter(*a))
    assert found(doors, "Ida") == "ba" and not entered
    describe(doors.folder / "trips/d.jpg", "2022", ["Ida"])  # in place
    assert found(doors, "Ida") == "dba" and {p.parent.name for p in entered} == {"trips"}
    (doors.folder / "a.jpg").unlink()
    (doors.folder / "trips").rename(doors.folder / "walks")
    assert found(doors, "Ida") == "db" and found(doors, "Ida", exclude=["walks"]) == "b"
    assert search(doors.folder / "walks", "Ida").matches[0].path == doors.folder / "walks/d.jpg"
    (doors.folder / ".sglstm-review/index.sqlite").unlink()
    assert found(doors, "Ida") == "db"


def test_it_changes_nothing_and_works_beside_the_app(doors, monkeypatch):
    doors.export("--use_text")
    app = doors.app()
    app.do("edit", "a.jpg", text="Zoë's ferry")
    app.do("edit", "b.jpg", text="A ferry")
    app.do("reject", "b.jpg")
    library = opening.open_library(doors.folder)

    def state():
        return files_in(doors.folder), app.captions(), choices.remembered(library)

    before = state()
    monkeypatch.setattr("tf_sglstm.library.run.store_caption", lambda *_: pytest.fail("stored"))
    monkeypatch.setattr("tf_sglstm.library.run.names_digest", lambda _: "all are stale")
    with locks.locked(library.location.folder / ".refresh.lock", "the app's job"):
        out = doors.run("search", doors.folder, "zoe", "ferries", "--exclude=trips", "--limit=1")
    assert out == f"{doors.folder}/a.jpg\tZoë's ferry\n" and state() == before
    answer = app.ask("/api/search?query=ferry")
    assert answer["ids"][: len(answer["ids"]) - answer["doubtful"]] == [app.cards()["a.jpg"]["id"]]


def test_a_weak_match_is_shown_as_doubtful(doors):
    app = doors.app()
    answer = app.ask("/api/search?query=giraffe")
    assert 0 < len(answer["ids"]) == answer["doubtful"] < 6 and "weak" in answer["note"]


def test_writing_is_found_and_stays_out_of_files(doors, monkeypatch, tmp_path):
    caption = StandInModel.caption

    def with_writing(*arguments):
        first, *rest = caption(*arguments)
        return [dataclasses.replace(first, writing="WiFi hunter"), *rest]

    monkeypatch.setattr(StandInModel, "caption", with_writing)
    for name in ("found.html", "found.json", "found.csv"):
        doors.run("search", doors.folder, "wifi", "--limit=1", f"--output={tmp_path / name}")
        assert "a.jpg" in (text := (tmp_path / name).read_text()) and "hunter" not in text
    assert [row["file_name"] for row in csv.DictReader(text.lstrip("\ufeff").splitlines())] == [
        "a.jpg"
    ]
    assert doors.app().cards()["a.jpg"]["writing"] == "WiFi hunter"


def test_gps_exif_and_a_sidecars_date(doors):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2011:03:04 05:06:07"
    exif.get_ifd(0x8825).update({1: "N", 2: (38.0, 43.0, 0.0), 3: "W", 4: (9.0, 8.0, 0.0)})
    scene(9).save(photo := doors.folder / "g.jpg", exif=exif)
    assert found(doors, "Lisbon, Portugal on 4 March 2011") == "g"
    describe(photo, "2012-01-01")
    assert (found(doors, "in 2011"), found(doors, "in 2012")) == ("", "g")
    unset = xmp.Xmp()
    unset.set_text("exif:DateTimeOriginal", "0000-00-00T00:00:00")
    assert day_taken([unset]) == 0


def test_work_dir_and_bad_input(doors, tmp_path):
    (doors.folder / "broken.jpg").write_bytes(b"no photo")
    assert doors.run("search", doors.folder, "Ida", f"--work_dir={tmp_path}/work").count("\n") == 2
    assert "cannot be read: 1" in doors.log and (tmp_path / "work/index.sqlite").exists()
    doors.run("search", doors.folder, doors.folder / "broken.jpg", code=1)
    assert "broken.jpg" in doors.log
    shutil.rmtree(doors.folder)
    doors.folder.mkdir()
    doors.run("search", doors.folder, "Ida", code=1)
    assert "is not a folder of photos" in doors.log and not os.listdir(doors.folder)


def test_the_app_takes_the_choices_of_keywords_and_writing(doors):
    doors.app("--max_keywords=3", "--noread_writing")
    remembered = choices.remembered(opening.open_library(doors.folder))
    assert remembered == {"max_keywords": 3, "read_writing": False}


def test_a_range_of_months_may_run_over_new_year(doors):
    assert found(doors, "from December to May") == "bc"


def test_a_surname_that_is_a_word_does_not_narrow(doors):
    describe(doors.folder / "a.jpg", people=["Jon Snow"])
    describe(doors.folder / "c.jpg", keywords=["snow"])
    assert {"a", "c"} <= {*found(doors, "snow")} and found(doors, "Jon") == "a"


def test_the_index_is_as_private_as_a_photo_from_the_first_search(doors):
    (doors.folder / "a.jpg").chmod(0o600)
    assert search(doors.folder, "caf\udce9").note.encode()
    assert (doors.folder / ".sglstm-review/index.sqlite").stat().st_mode & 0o077 == 0


def test_searching_a_parent_leaves_an_open_app_its_library(doors):
    app = doors.app("--max_keywords=1", folder=doors.folder / "trips")
    assert found(doors, "ida") == "ba"
    app.do("edit", "d.jpg", text="A zeppelin")
    assert found(doors, "zeppelin").startswith("d")
    with opening.in_use(find_library(doors.folder / "trips")):
        doors.export("--max_keywords=1", code=1)
    assert "sglstm-review" in doors.log
    assert doors.export("--max_keywords=1")["trips/d.jpg"] == "A zeppelin"


def test_a_search_notices_what_another_command_found_moved(doors):
    found(doors, "ida")
    (doors.folder / "trips").rename(doors.folder / "tours"), doors.app()
    (doors.folder / "tours").rename(doors.folder / "trips")
    assert search(doors.folder, "DSC0777").matches[0].path == doors.folder / "trips/DSC0777.jpg"


def test_the_words_of_a_deleted_table_are_not_found(doors):
    (table := doors.folder / "metadata.csv").write_text("file_name,text\n2019/e.jpg,A zeppelin\n")
    assert not search(doors.folder, "zeppelin").is_weak
    table.unlink()
    assert search(doors.folder, "zeppelin").is_weak


def test_names_in_a_list_and_with_or_and_without(doors):
    describe(doors.folder / "c.jpg", "2019-12-24", ["Rose"])
    expected = {"Rose, Ida": "b", "Ida or Rose": "bca", "Ida without Rose": "a"}
    assert {query: found(doors, query) for query in expected} == expected


def test_a_sidecars_corrections_hide_what_is_inside_the_photo(doors):
    describe(photo := doors.folder / "f.jpg", people=["Greta"], city="Lund", keywords=["zeppelin"])
    sidecar = photo.with_name("f.jpg.xmp")
    scene(9).save(photo, xmp=sidecar.read_bytes()), sidecar.unlink()
    doors.export()
    assert found(doors, "Greta in Lund") == "f" and not search(doors.folder, "zeppelin").is_weak
    packet = xmp.Xmp(sidecar.read_bytes())
    packet.set_list("Iptc4xmpExt:PersonInImage", ["Hugo"]), packet.remove("photoshop:City")
    for name in (xmp.KEYWORDS, xmp.TAGS_LIST):
        packet.set_list(name, [word for word in packet.values(name) if word != "zeppelin"])
    sidecar.write_bytes(packet.to_bytes())
    assert found(doors, "Hugo") == "f"
    assert all(search(doors.folder, gone).is_weak for gone in ("Greta", "Lund", "zeppelin"))
    assert doors.caption("--use_text")["f.jpg"].endswith("with Hugo.")
