"""The command that measures scale factors."""

from typing import Annotated

from typer import Argument, Option, echo

from weakjets.cli.options import Output, Overwrite, add_config_options
from weakjets.config.report import ReportConfig
from weakjets.config.scale_factors import OUTPUT_KIND, ScaleFactorConfig
from weakjets.config.selection import SelectionConfig
from weakjets.config.sources import SourceConfig
from weakjets.io.atomic import check_output_directory

_PRINTED_COLUMNS = (
    *("working_point", "flavour", "pt_min", "pt_max", "eta_min", "eta_max"),
    *("efficiency_simulation", "scale_factor", "error"),
)


@add_config_options()
def scale_factors(
    tagger: Annotated[
        str, Argument(help="A tagger's directory, or a score column such as Jet_qgl.")
    ],
    data: Annotated[
        list[str],
        Option(help="A region in data: a file, a directory or a quoted pattern. Repeat it."),
    ],
    simulation: Annotated[
        list[str], Option(help="The same regions in simulation, in the same order.")
    ],
    output: Output,
    config: ScaleFactorConfig,
    source: SourceConfig,
    selection: SelectionConfig,
    report: ReportConfig,
    overwrite: Overwrite = False,
) -> None:
    """Measure data/simulation scale factors, and write a report and a correctionlib file."""
    check_output_directory(output, OUTPUT_KIND, overwrite, [*data, *simulation])
    from weakjets.api.scale_factors import measure_samples

    result = measure_samples(tagger, data, simulation, config, source, selection)
    result.save(output, overwrite, **report.to_dict())
    table = result.table.filter(_PRINTED_COLUMNS)
    echo(table.to_string(index=False, float_format="{:.4g}".format))
    echo(f"The report is {output / 'report.html'}")
