"""How to read a user's files, and what their columns mean."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from weakjets.config.base import BaseConfig, CaseInsensitive, OneOrMany, Positive, read_yaml
from weakjets.config.expressions import Expression
from weakjets.config.selection import Radius, SelectionConfig
from weakjets.errors import format_nearest_names

Format = Annotated[
    Literal["root", "parquet", "hdf5", "csv", "energyflow", "hepmc"], CaseInsensitive
]
Unit = Annotated[Literal["gev", "mev"], CaseInsensitive]
Labelling = Annotated[Literal["hard_parton", "cone"], CaseInsensitive]
Layout = Literal["nanoaod", "pfnano", "physlite", "delphes", "jetclass", "atlas_hdf5"]
# For each key, a column's name, an expression of columns, or a constant.
Columns = dict[str, int | str]

MOMENTUM_KEYS = ("pt", "eta", "rapidity", "phi", "mass", "px", "py", "pz", "E")
RELATIVE_KEYS = {"deta": "eta", "drapidity": "rapidity", "dphi": "phi"}
TYPE_KEYS = ("pdg_id", "charge", "is_photon", "is_electron", "is_muon")
PARTICLE_KEYS = (
    *MOMENTUM_KEYS,
    *RELATIVE_KEYS,
    *TYPE_KEYS,
    "valid",
    "weight",
    "puppi_weight",
    "id",
)
EVENT_KEYS = ("run", "lumi", "event", "mc_channel", "weight")
JET_KEYS = (*MOMENTUM_KEYS, *EVENT_KEYS, "label", "flavour", "raw_pt", "event_id", "event_scope")
# Other names of the keys, in lowercase and without underscores.
_KEY_SYNONYMS = {
    "weight": ("w", "wt", "wgt", "genweight", "mcweight", "eventweight", "evtweight"),
    "event": ("evt", "evtnum", "eventnum", "eventnumber"),
    "run": ("runs", "runnum", "runnumber"),
    "lumi": ("lumiblock", "lumisection", "luminosityblock"),
    "flavour": ("partonflavour", "partonflavor"),
    "pt": ("pts",),
    "mass": ("m",),
    "E": ("energy",),
}


def _normalize_keys(columns: Any, known_keys: tuple[str, ...]) -> Any:
    """Return `columns` with each known key in its standard letter case."""
    if not isinstance(columns, Mapping):
        return {} if columns is None else columns
    by_lowercase = {key.lower(): key for key in known_keys} | {"flavor": "flavour"}
    normalized = {}
    for key, value in columns.items():
        standard_key = by_lowercase.get(str(key).strip().lower(), str(key))
        if standard_key in normalized:
            raise ValueError(f"the key {standard_key!r} is set twice")
        normalized[standard_key] = value
    return normalized


def _find_misspelt_key(key: str) -> str | None:
    """Return the jet key that a custom `key` was probably meant to be."""
    spelling = key.lower().replace("_", "")
    for known_key, synonyms in _KEY_SYNONYMS.items():
        if spelling in synonyms:
            return known_key
    if spelling[-1:].isdigit():
        return None
    candidates = [k for k in JET_KEYS if len(k) > 3 and abs(len(k) - len(spelling)) <= 1]
    return next(iter(difflib.get_close_matches(spelling, candidates, cutoff=0.8)), None)


def _parse_jet_keys(columns: Any) -> Any:
    normalized = _normalize_keys(columns, JET_KEYS)
    for key in normalized if isinstance(normalized, dict) else ():
        if key not in JET_KEYS and (known_key := _find_misspelt_key(key)):
            raise ValueError(
                f"the key {key!r} would be a custom column, not the jets' {known_key}; "
                f"write {known_key!r}, or choose a name that is not so close to it"
            )
    return normalized


def _parse_particle_keys(columns: Any) -> Any:
    normalized = _normalize_keys(columns, PARTICLE_KEYS)
    if not isinstance(normalized, dict) or not normalized:
        return normalized
    if unknown := [key for key in normalized if key not in PARTICLE_KEYS]:
        nearest = format_nearest_names(unknown[0], PARTICLE_KEYS)
        raise ValueError(f"unknown particle key {unknown[0]!r}; nearest: {nearest}")
    keys = {RELATIVE_KEYS.get(key, key) for key in normalized}
    if len(keys) < len(normalized):
        raise ValueError("give each coordinate either as absolute or as relative to the jet")
    is_polar = {"pt", "phi"} <= keys and {"eta", "rapidity"} & keys
    if not is_polar and not {"px", "py", "pz"} <= keys:
        raise ValueError(
            "particles need pt, eta or rapidity, and phi (or deta, drapidity and dphi, relative "
            f"to the jet); or px, py and pz. Got {list(normalized)}"
        )
    return normalized


ParticleColumns = Annotated[Columns, BeforeValidator(_parse_particle_keys)]


class LinksConfig(BaseConfig):
    """Which of an event's particles belong to which jet."""

    jet: str | None = Field(None, description="Per event, the jet index of each link.")
    particle: str | None = Field(
        None, description="The particle index of each link, unless each particle is a link."
    )
    members: str | None = Field(
        None, description="In place of `jet`: per jet, its particles' indices, or their `id`."
    )

    @model_validator(mode="after")
    def _check_one_kind(self) -> Self:
        if (self.jet is None) == (self.members is None) or (self.members and self.particle):
            raise ValueError("give either `jet`, with or without `particle`, or `members`")
        return self


class ColumnMapConfig(BaseConfig):
    """The meaning of a table's columns."""

    tree: str | None = Field(None, description="The TTree or RNTuple.")
    unit: Unit | None = Field(None, description="The unit of the momenta. Default: GeV.")
    jets: Annotated[Columns, BeforeValidator(_parse_jet_keys)] = Field(
        {}, description="The columns of the jets and their events."
    )
    constituents: ParticleColumns = Field({}, description="The columns of the jets' particles.")
    links: LinksConfig | None = Field(None, description="For particles that are listed per event.")
    particles: Annotated[tuple[ParticleColumns, ...], OneOrMany] = Field(
        (), description="Collections of particles, which are clustered unless there are `links`."
    )
    extra: Annotated[tuple[str, ...], OneOrMany] = Field(
        (), description="Patterns of further per-jet columns."
    )
    optional: Annotated[tuple[str, ...], OneOrMany] = Field(
        (), description="Keys that a file may lack."
    )
    cms_ids: bool | None = Field(
        None,
        description="Whether PDG ids 1 and 2 are CMS's forward calorimeter. Default: in NanoAOD.",
    )

    @model_validator(mode="before")
    @classmethod
    def _normalize_sections(cls, data: Any) -> Any:
        return _normalize_keys(data, tuple(cls.model_fields))

    @model_validator(mode="after")
    def _check_particle_sections(self) -> Self:
        if self.particles and self.constituents:
            raise ValueError("give `constituents` of jets, or `particles` to cluster, but not both")
        if self.particles and self.links and not all("id" in group for group in self.particles):
            raise ValueError("with `links`, each collection of `particles` needs an `id`")
        if self.needs_clustering and any(RELATIVE_KEYS.keys() & g.keys() for g in self.particles):
            raise ValueError("`particles` to cluster have no jet that they could be relative to")
        return self

    @property
    def needs_clustering(self) -> bool:
        """Whether the jets are clustered from `particles`, and not stored in the file."""
        return bool(self.particles) and self.links is None


def _load_column_map(value: Any) -> Any:
    if isinstance(value, str | Path):
        if (name := str(value).lower()) in get_args(Layout):
            return name
        if not Path(value).is_file():
            raise ValueError(f"expected a YAML file, or one of {', '.join(get_args(Layout))}")
        value = read_yaml(value)
    # Parsed here, so that an error does not list both alternatives of the field's type.
    return None if value is None else ColumnMapConfig.parse(value, "columns")


class FileSetConfig(BaseConfig):
    """The normalisation of one set of simulated files. A number stands for `cross_section`."""

    cross_section: Positive = Field(description="The cross section, in the same unit for all sets.")
    sum_of_weights: Positive | None = Field(
        None, description="The sum of generator weights before any skim. Default: from the files."
    )


def _load_cross_sections(value: Any) -> Any:
    if value is None:
        return {}
    file_sets = read_yaml(value) if isinstance(value, str | Path) else value
    if not isinstance(file_sets, Mapping):
        return file_sets
    return {
        str(key): entry if isinstance(entry, Mapping | FileSetConfig) else {"cross_section": entry}
        for key, entry in file_sets.items()
    }


class SourceConfig(BaseConfig):
    """How to read a file. What is not set is taken from the file."""

    format: Format | None = Field(
        None,
        description="root, parquet, hdf5, csv, energyflow or hepmc, if the suffix does not say.",
    )
    tree: str | None = Field(None, description="The TTree or RNTuple, if a file has several.")
    collection: str | None = Field(
        None, description="The jet collection, such as FatJet; `weakjets inspect` lists them."
    )
    columns: Annotated[ColumnMapConfig | Layout | None, BeforeValidator(_load_column_map)] = Field(
        None,
        description="A column map's YAML file, or a built-in layout: nanoaod, physlite, delphes, "
        "jetclass or atlas_hdf5.",
    )
    unit: Unit | None = Field(None, description="The unit of the file's momenta: GeV or MeV.")
    radius: Radius | None = Field(
        None, description="The anti-kt radius for files of particles. Default: 0.4."
    )
    weight: Expression | None = Field(
        None,
        description="An expression for the jets' weight, such as 'genWeight * puWeight'. Default: "
        "the file's generator weight.",
    )
    cross_sections: Annotated[dict[str, FileSetConfig], BeforeValidator(_load_cross_sections)] = (
        Field(
            {},
            description="The cross section of each file or directory pattern. The weights of each "
            "set are scaled by its cross section over its sum of weights.",
        )
    )

    @model_validator(mode="after")
    def _check_collection(self) -> Self:
        if self.collection and isinstance(self.columns, ColumnMapConfig):
            raise ValueError("a column map already names the jets; leave `collection` out")
        return self


class ClusterJobConfig(BaseConfig):
    """One job of the cluster stage."""

    files: tuple[str, ...] = Field(description="One group from `io.readers.files.group_files`.")
    source: SourceConfig = Field(SourceConfig(), description="How to read the files.")
    selection: SelectionConfig = Field(SelectionConfig(), description="The jets to keep.")
    label: Labelling = Field("hard_parton", description="The definition of the truth label.")
    columns: tuple[str, ...] = Field(
        (), description="Columns and expressions to store in addition to the per-jet columns."
    )
