"""The command that unmixes an observable's quark and gluon distributions."""

from typing import Any

from typer import echo

from weakjets.cli.options import Output, Overwrite, add_config_options
from weakjets.cli.samples import (
    Cuts,
    Locations,
    Preselection,
    check_sample_count,
    list_input_files,
    load_mixture_samples,
)
from weakjets.config.distributions import DistributionConfig
from weakjets.config.mixtures import FractionsConfig, GuardConfig
from weakjets.config.report import ReportConfig
from weakjets.config.selection import SelectionConfig
from weakjets.config.sources import SourceConfig
from weakjets.errors import WeakjetsError
from weakjets.io.atomic import check_output_directory, write_directory_atomically

OUTPUT_KIND = "set of distributions"


@add_config_options(exclude=["cut"])
def distributions(
    samples: Locations,
    output: Output,
    config: DistributionConfig,
    fractions: FractionsConfig,
    guards: GuardConfig,
    source: SourceConfig,
    selection: SelectionConfig,
    report: ReportConfig,
    cut: Cuts = None,
    preselection: Preselection = None,
    overwrite: Overwrite = False,
) -> None:
    """Unmix the quark and gluon distributions of an observable, into a directory."""
    if fractions.fractions is None:
        raise WeakjetsError("--fractions is missing; give each mixture's quark fraction")
    check_sample_count(samples, cut, fractions.fractions)
    inputs = list_input_files(samples, source)
    check_output_directory(output, OUTPUT_KIND, overwrite, inputs)

    from weakjets.api.distributions import build_read_request, distributions_from_mixtures
    from weakjets.evaluation.distributions import JetDistributions
    from weakjets.io.provenance import Provenance
    from weakjets.io.readers.chunks import ReadRequest
    from weakjets.report.distribution_report import write_distribution_files
    from weakjets.samples.loading import describe_reading

    request = build_read_request(ReadRequest(source, selection), config.observable, guards)
    mixtures, request = load_mixture_samples(samples, cut, preselection, request)
    settings = config.to_dict() | fractions.to_dict() | guards.to_dict()
    arguments: dict[str, Any] = settings | {"bins": config.count_or_edges}
    result = distributions_from_mixtures(mixtures, **arguments)
    assert isinstance(result, JetDistributions)
    files = [sample.files for sample in mixtures]
    provenance = Provenance.record(settings | describe_reading(request), files)
    with write_directory_atomically(output, OUTPUT_KIND, overwrite) as draft:
        write_distribution_files(draft, result, provenance, report)
    echo(f"wrote {output / 'report.html'}")
