"""Commands that train and apply taggers."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from weakjets.cli.options import Output, Overwrite, TaggerDirectory, add_config_options
from weakjets.cli.samples import (
    LOCATION_HELP,
    Cuts,
    Locations,
    Preselection,
    check_sample_count,
    list_input_files,
    load_mixture_samples,
)
from weakjets.config.devices import DeviceConfig
from weakjets.config.fit import INITIAL_TAGGER_HELP, SIMULATION_HELP, FitConfig
from weakjets.config.mixtures import FractionsConfig, GuardConfig
from weakjets.config.report import ReportConfig
from weakjets.config.scoring import ScoringConfig
from weakjets.config.selection import SelectionConfig
from weakjets.config.sources import SourceConfig
from weakjets.io.atomic import check_output, check_output_directory, write_directory_atomically
from weakjets.tagger.manifest import check_destination, list_tagger_files, read_manifest
from weakjets.tagger.pretrained import locate_initial_tagger
from weakjets.training.devices import use_device

EVALUATION_KIND = "evaluation"
Validation = Annotated[
    list[str] | None,
    Option(
        help="What early stopping watches: mixtures (the default); truth, for the labels of the "
        "same jets; or further samples, repeated as SAMPLE=FRACTION."
    ),
]


@add_config_options(exclude=["cut", "validation"])
def fit(
    samples: Locations,
    output: Output,
    config: FitConfig,
    source: SourceConfig,
    selection: SelectionConfig,
    report: ReportConfig,
    device: DeviceConfig,
    cut: Cuts = None,
    preselection: Preselection = None,
    validation: Validation = None,
    initial_tagger: Annotated[str | None, Option(help=INITIAL_TAGGER_HELP)] = None,
    simulation: Annotated[
        list[str] | None, Option(help=f"Repeated like the samples: {SIMULATION_HELP}")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a tagger on unlabelled mixtures, and write its report."""
    check_sample_count(samples, cut, config.fractions or simulation)
    settings = config.model_dump(mode="json", exclude_defaults=True)
    pairs = [entry.rsplit("=", 1) for entry in validation or () if "=" in entry]
    if validation and len(pairs) < len(validation):
        settings["validation"] = ",".join(validation)
    inputs = list_input_files([*samples, *(pair[0] for pair in pairs), *(simulation or ())], source)
    inputs += _list_tagger_paths(locate_initial_tagger(initial_tagger)) if initial_tagger else []
    check_destination(output, overwrite, inputs)
    with use_device(device.device, device.trainings_per_gpu):
        from weakjets.api.fitting import build_training_request, fit_samples, resolve_config

        config, parent = resolve_config(settings, initial_tagger)
        request = build_training_request(config, source, selection)
        data, request = load_mixture_samples(samples, cut, preselection, request)
        regions = (
            load_mixture_samples(simulation, cut, preselection, request)[0] if simulation else []
        )
        tagger = fit_samples(data, config, request, pairs, parent, regions)
    tagger.save(output, overwrite, **report.to_dict())
    if tagger.performance:
        echo(tagger.performance.summarize())
    echo(f"wrote {output / 'report.html'}")


@add_config_options()
def score(
    tagger: TaggerDirectory,
    sample: Annotated[str, Argument(help=f"The jets: {LOCATION_HELP}.")],
    output: Output,
    config: ScoringConfig,
    source: SourceConfig,
    device: DeviceConfig,
    overwrite: Overwrite = False,
) -> None:
    """Score jets into the tree `scores`, in the order and shape of the input."""
    check_output(
        output, overwrite, [*_list_tagger_paths(tagger), *list_input_files([sample], source)]
    )
    with use_device(device.device, device.trainings_per_gpu):
        from weakjets.tagger.file_scoring import write_scores
        from weakjets.tagger.tagger import load

        write_scores(load(tagger), sample, source, config, output, overwrite)


@add_config_options(exclude=["cut", "check_order"])
def evaluate(
    tagger: TaggerDirectory,
    samples: Locations,
    output: Output,
    fractions: FractionsConfig,
    guards: GuardConfig,
    source: SourceConfig,
    selection: SelectionConfig,
    report: ReportConfig,
    cut: Cuts = None,
    preselection: Preselection = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure a tagger on other mixtures, or on one labelled sample, into a directory.

    The guards that are not given here are those of the tagger's training.
    """
    if len(samples) > 1 or fractions.fractions:
        check_sample_count(samples, cut, fractions.fractions)
    inputs = [*_list_tagger_paths(tagger), *list_input_files(samples, source)]
    check_output_directory(output, EVALUATION_KIND, overwrite, inputs)

    from weakjets.io.provenance import Provenance
    from weakjets.report.tagger_report import write_tagger_report
    from weakjets.samples.loading import describe_reading
    from weakjets.tagger.tagger import load

    loaded = load(tagger)
    settings = fractions.to_dict() | guards.model_dump(mode="json", exclude_unset=True)
    columns = settings.get("reweight_columns", loaded.config.reweight_columns)
    request = loaded.build_read_request(source, selection, columns)
    mixtures, request = load_mixture_samples(samples, cut, preselection, request)
    performance = loaded.evaluate(mixtures, **settings)
    provenance = Provenance.record(
        settings | describe_reading(request), [sample.files for sample in mixtures], loaded.hash
    )
    with write_directory_atomically(output, EVALUATION_KIND, overwrite) as draft:
        content = performance.to_dict() | {"format": 2, "provenance": provenance.to_dict()}
        (draft / "performance.json").write_text(json.dumps(content, indent=1), encoding="utf-8")
        write_tagger_report(
            draft,
            title=f"{tagger.resolve().name} on {', '.join(samples)}",
            info=loaded.info,
            performance=performance,
            provenance=provenance,
            config=report,
        )
    echo(f"{performance.summarize()}\nwrote {output / 'report.html'}")


def export(tagger: TaggerDirectory, output: Output, overwrite: Overwrite = False) -> None:
    """Write a tagger as an ONNX graph."""
    check_output(output, overwrite, _list_tagger_paths(tagger))

    from weakjets.tagger.tagger import load

    load(tagger).export(output, overwrite)


def _list_tagger_paths(directory: Path) -> list[str]:
    read_manifest(directory)
    return [str(directory / name) for name in list_tagger_files(directory)]
