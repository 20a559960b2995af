"""Keeps the module paths of release 0.1 importable, now that their contents have moved."""

import importlib
import importlib.abc
import importlib.machinery
import sys
from types import ModuleType
from typing import Any

PACKAGE = "tf_sglstm"
SETTINGS = "corpus text encoders models data training guidance decoding concepts audit experiments"
# From each old module to those that have its names now.
MOVED = {
    "corpus.crawl": ["flickr.crawl"],
    "corpus.flickr": ["flickr.api"],
    "features": [],
    "features.data_folder": ["data.folder"],
    "features.earlier": ["data.previous"],
    "features.encoders": ["encoders.graph", "encoders.encoder"],
    "features.identity": ["encoders.identity"],
    "features.networks": ["encoders.registry", "encoders.spec", "encoders.saved_model"],
    "features.photos": ["encoders.photos", "parallel"],
    "features.store": ["data.store", "data.records"],
    "files": ["storage.atomic", "storage.hashing", "storage.parsing"],
    "settings": ["options", *(f"{p}.settings" for p in f"{SETTINGS} evaluation flickr".split())],
    "experiments.benchmark": [],
    "experiments.benchmark.timing": ["benchmark.timing", "benchmark.jobs"],
}
for _old, _new, _names in (
    ("", "storage.", "locks manifests pages spreadsheet"),
    ("corpus.", "text.", "cleaning tokens vocabulary wordnet"),
    ("features.", "data.", "copies extraction pairs pipeline prepare verdicts"),
    ("experiments.benchmark.", "benchmark.", "limit ours peer plain workload"),
):
    MOVED |= {_old + name: [_new + name] for name in _names.split()}
RENAMED = {
    "ahead": "prefetch",
    "Earlier": "PreviousRun",
    "END": "EOS",
    "Manifest": "DataManifest",
    "Recipe": "EncoderSpec",
}


class MovedModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        package, _dot, old = name.partition(".")
        if package != PACKAGE or old not in MOVED:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=not MOVED[old])

    def exec_module(self, module: ModuleType) -> None:
        for new in MOVED[module.__name__.partition(".")[2]]:
            names = vars(importlib.import_module(f"{PACKAGE}.{new}"))
            vars(module).update({k: v for k, v in names.items() if not k.startswith("_")})
            vars(module).update({old: names[now] for old, now in RENAMED.items() if now in names})


def install() -> None:
    sys.meta_path.insert(0, MovedModules())
