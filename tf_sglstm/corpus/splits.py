"""Seeded splits by photo or by owner."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence

from tf_sglstm.corpus.photo import Photo
from tf_sglstm.text.settings import TextSettings


def draw(name: str, salt: object) -> float:
    """A number from 0 to 1 that depends on nothing but its arguments."""
    hashed = hashlib.sha256(f"{salt}/{name}".encode(errors="replace")).digest()
    return int.from_bytes(hashed[:7]) / 2**56


def assign_splits(
    photos: Sequence[Photo], settings: TextSettings, earlier: Mapping[str, str]
) -> list[str]:
    """Fills in missing splits and returns those that it drew. `earlier` holds a past run's.

    A group's place comes from its own hash, so adding photos moves no other.
    """
    given = {photo.split for photo in photos} - {""}
    free = [photo for photo in photos if not photo.split]
    wanted = [split for split in ("val", "test") if split not in given]
    if not free:  # Given splits stand, but training needs something to validate on.
        wanted = [] if "val" in given else wanted
        free = [photo for photo in photos if photo.split == "train"] if wanted else []

    def group_of(photo: Photo) -> str:
        return f"owner/{photo.owner}" if settings.split_by_owner and photo.owner else photo.name

    groups = defaultdict(list)
    for photo in free:
        groups[group_of(photo)].append(photo)
    fixed = {group_of(p): earlier[p.name] for p in free if p.name in earlier}
    fixed |= {group_of(p): p.split for p in photos if p.split and group_of(p) not in groups}
    if settings.split_by_owner:
        fixed |= {group_of(p): p.split for p in photos if p.split in ("val", "test")}
    draws = {name: draw(name, settings.split_seed) for name in groups}
    chosen = {name: fixed.get(name, "train") for name in groups}
    has_training = "train" in fixed.values()
    for split in wanted:
        asked = settings.val_size if split == "val" else settings.test_size
        share = min(0.1, (1000 if split == "val" else 2000) / len(free))
        count = sum(len(groups[name]) for name in groups if chosen[name] == split)
        # Validation takes the lowest draws and test the highest.
        open_groups = [name for name in groups if name not in fixed and chosen[name] == "train"]
        open_groups.sort(key=draws.__getitem__, reverse=split == "test")
        if not has_training:  # Leave a group for training.
            open_groups = open_groups[:-1]
        if split != wanted[-1] and len(open_groups) > (
            2 if has_training else 1
        ):  # And one for test.
            open_groups = open_groups[:-1]
        for name in open_groups:
            in_share = (draws[name] if split == "val" else 1 - draws[name]) < share
            is_full = count >= asked if asked else count > 0 and not in_share
            if is_full:
                break
            chosen[name] = split
            count += len(groups[name])
    for name, members in groups.items():
        for photo in members:
            photo.split, photo.drawn = chosen[name], True
    return wanted
