"""Each version in storage/versions.py stands for the results that tests/results/ holds under it."""

import dataclasses
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from PIL import ExifTags, Image, ImageCms

from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.captioning.model_folder import load_model
from tf_sglstm.captioning.scenes import Hint
from tf_sglstm.concepts.bank import Concept
from tf_sglstm.concepts.matchers import Matcher
from tf_sglstm.encoders.encoder import Encoder
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.encoders.siglip_text import text_encoder
from tf_sglstm.guidance import name_tagger
from tf_sglstm.guidance.photo_text import PhotoText
from tf_sglstm.photos.pixels import load_photo
from tf_sglstm.storage import versions

RESULTS = Path(__file__).parent / "results"
SCENES = ["beagle beach", "pizza table", "woman bicycle", "Eiffel_Tower", "map", "cat sofa"]


def leaves(value):
    if isinstance(value, list | tuple):
        return [leaf for part in value for leaf in leaves(part)]
    return [value]


def require_recorded(name, results, tolerance):
    """`results` has a list for each case. The tolerance covers other processors and libraries."""
    version = getattr(versions, name)
    path = RESULTS / f"{name.lower()}-{version}.json"
    if not path.exists():
        for earlier in RESULTS.glob(f"{name.lower()}-*.json"):
            earlier.unlink()
        lines = (f"{json.dumps(case)}: {json.dumps(found)}" for case, found in results.items())
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        pytest.fail(f"Recorded {path}. Commit tests/results/, and this test passes.", pytrace=False)
    for case, before in json.loads(path.read_text()).items():
        if leaves(results[case]) != pytest.approx(leaves(before), abs=tolerance):
            pytest.fail(
                f"The result for {case!r} has changed, and users' caches still hold the old one.\n"
                f"  before: {before}\n  now:    {results[case]}\n"
                "If you meant to change it:\n"
                f"  1. Set {name} = {version + 1} in tf_sglstm/storage/versions.py.\n"
                "  2. Run this test once more. It records the new results in tests/results/.\n"
                "  3. Commit both.",
                pytrace=False,
            )


def rounded(array):
    return np.asarray(array, float).round(3).ravel().tolist()


def test_photos_decode_as_recorded():
    blocks = np.random.default_rng(0).integers(0, 256, (3, 4, 4), np.uint8)
    clear = Image.fromarray(blocks).resize((96, 72), Image.Resampling.NEAREST)
    photo, turned = clear.convert("RGB"), Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    cases = {
        "JPEG": (photo, "JPEG", {}),
        "turned": (photo, "JPEG", {"exif": turned}),
        "with a profile": (photo, "JPEG", {"icc_profile": profile}),
        "CMYK": (photo.convert("CMYK"), "JPEG", {}),
        "transparent": (clear, "PNG", {}),
        "16 bits": (Image.fromarray(np.uint16(photo.convert("L")) * 257), "PNG", {}),
        "floats": (Image.fromarray(np.float32(photo.convert("L")) / 255), "TIFF", {}),
        "animated": (photo, "GIF", {"save_all": True, "append_images": [photo.rotate(180)]}),
    }
    results = {}
    for case, (image, kind, options) in cases.items():
        image.save(file := io.BytesIO(), kind, **options)
        results[case] = load_photo(file.getvalue(), 4).ravel().tolist()
    require_recorded("PIXELS", results, tolerance=2)


def test_siglip_encodes_as_recorded(tmp_path, siglip):
    shutil.copytree(siglip[1].partition("=")[2], tmp_path, dirs_exist_ok=True)
    rng, file = np.random.default_rng(0), tmp_path / "model.safetensors"
    arrays = sorted(safetensors.numpy.load(file.read_bytes()).items())
    # With random weights, every layer has a part in the result.
    safetensors.numpy.save_file(
        {n: rng.normal(0, 0.5, a.shape).astype("f") for n, a in arrays}, file
    )
    encoder = Encoder(EncoderSettings("siglip", str(tmp_path), encoder_precision="float32"))
    features = encoder(rng.integers(0, 256, (1, 224, 224, 3), np.uint8))
    results = {name: rounded(array)[:36] for name, array in features.items()}
    results["text"] = rounded(text_encoder(str(tmp_path), "float32")(["A red sky, over land."]))
    require_recorded("ENCODERS", results, tolerance=0.005)


@pytest.fixture(scope="module")
def built_in():
    return load_model(BUILT_IN)


class NounMatcher(Matcher):
    """Stands in for SigLIP: a text is the sum of the concepts that it mentions."""

    bias = -12.0

    def __init__(self, bank):
        self._bank = bank

    def embed_photos(self, photos):
        return photos * 20

    def embed_texts(self, texts):
        bank = self._bank
        rows = [[mention.concept for mention in bank.mentions(text)] for text in texts]
        sums = np.stack([bank.embeddings[own].sum(0) + bank.usual for own in rows])
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def made_up_features(bank):
    texts = NounMatcher(bank).embed_texts([scene.replace("_", " ") for scene in SCENES])
    pooled = bank.usual + 0.6 * texts
    return {"pooled": np.float32(pooled / np.linalg.norm(pooled, axis=1, keepdims=True))}


def test_the_search_finds_what_is_recorded(built_in):
    wide = dataclasses.replace(built_in.decoding, n_best=4)
    lists, _ = built_in.decode(made_up_features(built_in.bank), wide, [""] * len(SCENES))
    results = dict(zip(SCENES, lists, strict=True))
    recurrent = load_model(Path(__file__).parent / "fixtures/v1/model")
    features = {"pooled": np.eye(1, 4, dtype="f")}
    [results["sgLSTM"]], _ = recurrent.decode(features, recurrent.decoding, None)
    results = {
        case: [[each.caption, round(each.score, 3)] for each in found[:2]]
        for case, found in results.items()
    }
    require_recorded("SEARCH", results, tolerance=0.02)


def test_captions_are_as_recorded(built_in, monkeypatch):
    # In place of the real tagger, which is a large download.
    lisbon = name_tagger.Entity(name_tagger.PLACE, start=20, end=26, confidence=1.0)
    monkeypatch.setattr(name_tagger, "entities", lambda sentence: [lisbon])
    hints = {
        "alone": Hint(),
        "with a title": Hint(PhotoText("Sunset with Anna in Lisbon", ("holiday", "dog"))),
        "with a sentence": Hint(PhotoText("A beagle runs along the beach. Photo by Tom")),
        "with people": Hint(PhotoText(people=("Maria Silva",), place="Porto")),
        "with a name": Hint(name=Concept("Rex", is_proper=True)),
    }
    features, matcher, results = made_up_features(built_in.bank), NounMatcher(built_in.bank), {}
    for case, hint in hints.items():
        captions = built_in.caption(features, None, None, matcher, [hint] * len(SCENES))
        for scene, own in zip(SCENES, captions, strict=True):
            results[f"{scene}, {case}"] = [
                own.caption,
                *rounded([own.score, own.fit]),
                own.keywords,
            ]
    require_recorded("CAPTIONS", results, tolerance=0.02)
