"""What keeps large collections affordable: pipelines, blocks, and not reading photos twice."""

import os
import shutil

from conftest import ROOT, make_collection, picture, read_lines

from tf_sglstm import Captioner
from tf_sglstm.storage import hashing

TWO_WORKERS = (
    "--pipeline_options=--runner=FnApiRunner --direct_num_workers=2 "
    "--direct_running_mode=multi_processing"
)


def test_two_beam_workers_give_the_same_folder(tmp_path, run, monkeypatch, prepared_by):
    listing = make_collection(tmp_path / "photos", 40, 4)
    max(listing.parent.glob("*.png")).write_bytes(b"broken")
    monkeypatch.setattr("tf_sglstm.dataset.shards.SHARD_SIZE", 16)
    monkeypatch.setattr("tf_sglstm.dataset.extraction.SHARD_SIZE", 16)

    def files(name, *more):
        folder = tmp_path / name
        run("prepare", f"--annotations={listing}", f"--data_dir={folder}", *prepared_by, *more)
        return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

    spread = files("spread", TWO_WORKERS)
    assert spread == files("alone") and sum(path.suffix == ".tfrecord" for path in spread) == 3


def test_two_beam_workers_write_the_same_captions(tmp_path, run, monkeypatch, mlstm, encoder):
    photos = make_collection(tmp_path / "photos", 40, 0).parent
    monkeypatch.setattr("tf_sglstm.captioning.distributed.PART_SIZE", 1)
    flags = (f"--model_dir={mlstm}", encoder, photos)
    run("caption", *flags, f"--output={tmp_path}/alone.jsonl")
    run("caption", *flags, f"--output={tmp_path}/spread.jsonl", TWO_WORKERS)
    assert read_lines(tmp_path / "spread.jsonl") == read_lines(tmp_path / "alone.jsonl")
    assert sorted(os.listdir(tmp_path)) == ["alone.jsonl", "photos", "spread.jsonl"]


def test_only_a_changed_photo_is_read_again(tmp_path, run, monkeypatch, prepared_by):
    listing = make_collection(tmp_path / "photos", 12, 2)
    flags = (f"--annotations={listing}", f"--data_dir={tmp_path}/data", *prepared_by, "--json")
    run("prepare", *flags)
    changed = min(listing.parent.glob("*.png"))
    picture("red", "blue", seed=99).save(tmp_path / "new.png")
    shutil.copystat(changed, tmp_path / "new.png")  # with the old time of modification
    shutil.copy2(tmp_path / "new.png", changed)
    read, digest = [], hashing.file_digest
    monkeypatch.setattr(hashing, "file_digest", lambda path: read.append(path) or digest(path))
    assert run("prepare", *flags).json()["encoded"] == 1
    assert [path for path in read if path.suffix == ".png"] == [changed]


def test_an_audit_in_blocks_judges_as_the_whole_does(tmp_path, run, monkeypatch, data_dir):
    def verdicts(name):
        run("audit", f"--data_dir={data_dir}", f"--output={tmp_path}/{name}.jsonl", "--split=all")
        return {
            row["description_id"]: row["keep"] for row in read_lines(tmp_path / f"{name}.jsonl")
        }

    whole = verdicts("whole")
    monkeypatch.setattr("tf_sglstm.audit.verdicts.BLOCK", 120)  # The last has no training text.
    monkeypatch.setattr("tf_sglstm.audit.verdicts.SAMPLE", 100)
    blocks = verdicts("blocks")
    assert blocks.keys() == whole.keys() and len(read_lines(tmp_path / "blocks.jsonl")) == 276
    assert sum(blocks[key] == whole[key] for key in whole) > 0.9 * len(whole)


def test_two_beam_workers_describe_as_one_process_does(tmp_path, run, monkeypatch, shared):
    photos = tmp_path / "photos"
    photos.mkdir()
    for name in ("cat.jpg", "coffee.jpg"):  # More bytes make them new to the cache.
        (photos / name).write_bytes((ROOT / "docs/examples" / name).read_bytes() + os.urandom(8))
    monkeypatch.setattr("tf_sglstm.captioning.distributed.PART_SIZE", 1)
    monkeypatch.setattr("tf_sglstm.library.run.DESCRIBED_AT_ONCE", 1)
    run("caption", photos, f"--output={tmp_path}/spread.jsonl", TWO_WORKERS)
    alone = Captioner.load().caption(ROOT / "docs/examples" / n for n in ("cat.jpg", "coffee.jpg"))
    assert [row["caption"] for row in read_lines(tmp_path / "spread.jsonl")] == alone
    assert len(os.listdir(photos)) == 2
