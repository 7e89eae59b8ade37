"""A tagger's state, and its conversion to and from a directory of JSON and plain arrays."""

import hashlib
import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from weakjets.aliases import PathLike
from weakjets.config.base import compute_digest
from weakjets.config.fit import TaggerConfig
from weakjets.config.sources import SourceConfig
from weakjets.config.training import TrainingConfig
from weakjets.errors import WeakjetsError
from weakjets.evaluation.performance import Performance
from weakjets.evaluation.tagger_info import TaggerInfo
from weakjets.io.trees import wrap_read_errors
from weakjets.jets.species import CLASSES
from weakjets.models.trained_network import TrainedNetwork
from weakjets.progress import log
from weakjets.samples.features import FeatureSet
from weakjets.tagger.decorrelation import DECORRELATION_FILE, Decorrelation
from weakjets.tagger.folds import FoldScheme
from weakjets.tagger.manifest import FORMAT_VERSION, MANIFEST, read_manifest
from weakjets.tagger.training_events import TrainingEvents

TRAINING_EVENTS_FILE, INHERITED_PREFIX = "training_events.npz", "inherited_events-"


@dataclass(frozen=True, eq=False)
class TaggerState:
    """Everything that a tagger directory holds.

    Attributes:
        config: How the tagger was trained.
        info: What it was trained on: fractions, training range, learning curves and provenance.
        performance: Its label-free results on the events that `fit` held out, if there were any.
        source: How its training files were read. Other files are tried with the same column map.
        networks: The trained network, or one for each fold.
        folds: How jets are assigned to those networks, if there are several.
        training_events: Hashes of the events of its own training.
        inherited_events: The same for each tagger that it descends from.
        decorrelation: The maps that follow the networks, if `config.decorrelate` names columns.
    """

    config: TaggerConfig
    info: TaggerInfo = field(repr=False)
    performance: Performance | None = field(repr=False)
    source: SourceConfig | None = field(repr=False)
    networks: tuple[TrainedNetwork, ...] = field(repr=False)
    folds: FoldScheme | None = field(repr=False)
    training_events: TrainingEvents = field(repr=False)
    inherited_events: tuple[TrainingEvents, ...] = field(repr=False)
    decorrelation: Decorrelation | None = field(default=None, repr=False)

    @property
    def features(self) -> FeatureSet:
        """The per-jet features that the tagger reads; empty if it reads constituents itself."""
        return self.networks[0].features

    @cached_property
    def hash(self) -> str:
        """Twelve hexadecimal digits that identify the weights, their inputs and decorrelation."""
        checksums = [network.checksum for network in self.networks]
        if self.decorrelation:
            checksums += [hashlib.sha256(self.decorrelation.serialize()).hexdigest()]
            checksums += self.config.decorrelate
        return compute_digest([checksums, self.features.names, self.features.computed])

    def write_files(self, directory: Path) -> None:
        """Write the manifest and the arrays into the existing `directory`."""
        files = {TRAINING_EVENTS_FILE: self.training_events.serialize()}
        for index, events in enumerate(self.inherited_events):
            files[f"{INHERITED_PREFIX}{index}.npz"] = events.serialize()
        for prefix, network in zip(_list_prefixes(self.config), self.networks, strict=True):
            files |= {prefix + name: data for name, data in network.serialize().items()}
        if self.decorrelation:
            files[DECORRELATION_FILE] = self.decorrelation.serialize()
        definition = {
            "recipe": self.config.to_dict(),
            "computed": list(self.features.computed),
            "folds": self.folds and self.folds.to_dict(),
            "files": {name: hashlib.sha256(data).hexdigest() for name, data in files.items()},
        }
        manifest = {
            "format": FORMAT_VERSION,
            "hash": self.hash,
            **definition,
            "checksum": compute_digest(definition),
            "source": self.source and self.source.to_dict(),
            **self.info.to_dict(),
            "performance": self.performance and self.performance.to_dict(),
        }
        for name, data in files.items():
            (directory / name).write_bytes(data)
        (directory / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")

    @classmethod
    def read_files(cls, directory: PathLike) -> Self:
        """Return the tagger in `directory`, of this format or an earlier one."""
        manifest = read_manifest(directory)
        with wrap_read_errors(directory):
            if manifest["format"] == 1:
                files = {n: Path(directory, n).read_bytes() for n in ("weights.npz", "seen.npy")}
                events = TrainingEvents.from_format_1(
                    manifest["fingerprint_columns"], files.pop("seen.npy")
                )
                manifest = _migrate_format_1(manifest, files["weights.npz"])
            else:
                files = _read_verified_files(Path(directory), manifest)
                events = TrainingEvents.deserialize(files.pop(TRAINING_EVENTS_FILE))
            config = TaggerConfig.parse(manifest["recipe"])
            features = FeatureSet(
                config.feature_names, tuple(manifest["computed"]), config.observables
            )
            version, training = manifest["format"], config.extract(TrainingConfig)
            performance, folds = manifest.get("performance"), manifest.get("folds")
            decorrelation = None
            if config.decorrelate:
                decorrelation = Decorrelation.deserialize(files[DECORRELATION_FILE], config)
            return cls(
                config=config,
                info=TaggerInfo.from_dict(manifest),
                performance=performance and Performance.from_stored(performance, version),
                source=_parse_source(manifest.get("source")),
                networks=tuple(
                    TrainedNetwork.deserialize(_select(files, prefix), training, features, version)
                    for prefix in _list_prefixes(config)
                ),
                folds=folds and FoldScheme.from_dict(folds),
                training_events=events,
                inherited_events=tuple(
                    map(TrainingEvents.deserialize, _select(files, INHERITED_PREFIX).values())
                ),
                decorrelation=decorrelation,
            )


def _list_prefixes(config: TaggerConfig) -> list[str]:
    """Return the prefix of the file names of each network."""
    return [f"fold-{index}-" for index in range(config.fold_count)] if config.fold_count else [""]


def _select(files: Mapping[str, bytes], prefix: str) -> dict[str, bytes]:
    return {n.removeprefix(prefix): data for n, data in files.items() if n.startswith(prefix)}


def _parse_source(source: Mapping[str, Any] | None) -> SourceConfig | None:
    try:
        return None if source is None else SourceConfig.parse(source)
    except WeakjetsError as error:
        # Format 1 accepted keys in a column map that are now refused as misspellings.
        log.warning("the tagger's stored column map is not used: %s", error)
        return None


def _read_verified_files(directory: Path, manifest: Mapping[str, Any]) -> dict[str, bytes]:
    definition = {key: manifest[key] for key in ("recipe", "computed", "folds", "files")}
    if compute_digest(definition) != manifest["checksum"]:
        raise WeakjetsError(
            f"{directory / MANIFEST} fails its checksum: its recipe or features were changed "
            "after the training. Restore the file, or train again."
        )
    files = {}
    for name, checksum in manifest["files"].items():
        files[name] = (directory / Path(name).name).read_bytes()
        if hashlib.sha256(files[name]).hexdigest() != checksum:
            raise WeakjetsError(
                f"{directory / name} fails its checksum: it is damaged, or belongs to another "
                "tagger. Copy the whole directory again."
            )
    return files


def _migrate_format_1(manifest: dict[str, Any], weights_file: bytes) -> dict[str, Any]:
    """Return the manifest with the keys that format 2 added."""
    recipe = manifest["recipe"]
    # Format 1 ran no guard for the papers' own recipes, whatever the settings said.
    is_published_recipe = (
        recipe["model"] in ("paper_cnn", "dery", "histogram") and recipe["method"] != "likelihood"
    )
    guards = {}
    if not is_published_recipe and recipe["equalise_pt"] and "pt" in manifest["training_range"]:
        guards["equalise"] = "reweighted the mixtures to one distribution in pt"
    particle_classes = {}
    if recipe["model"] == "particles" and recipe["particle_types"]:
        # The last inputs are the one-hot classes, so their stored means are the class fractions.
        with np.load(io.BytesIO(weights_file)) as arrays:
            means = arrays["arr_0"][-len(CLASSES) :].tolist()
        particle_classes = {} if recipe["tracks_only"] else dict(zip(CLASSES, means, strict=True))
    settings = {key: manifest[key] for key in ("selection", "cuts") if manifest.get(key)}
    return manifest | {
        "provenance": manifest["provenance"] | {"settings": recipe | settings},
        "sample_names": [f"mixture {n + 1}" for n in range(len(manifest["effective_jets"]))],
        "guards": guards,
        "particle_classes": particle_classes,
        "uses_simulation_labels": recipe["method"] == "supervised",
    }
