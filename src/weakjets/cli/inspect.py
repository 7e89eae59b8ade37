"""The `inspect` command."""

from typing import Annotated

import typer

from weakjets.cli.options import add_config_options
from weakjets.config.selection import SelectionConfig
from weakjets.config.sources import SourceConfig


@add_config_options()
def inspect(
    sample: Annotated[
        str, typer.Argument(help="A file, directory, quoted pattern, URL or file list.")
    ],
    source: SourceConfig,
    selection: SelectionConfig,
    cut_flow: Annotated[
        bool,
        typer.Option(
            "--cut-flow", help="Read the whole sample, and count the jets after each cut."
        ),
    ] = False,
) -> None:
    """Show a file's trees, jet collections and units, and what would be read from it."""
    from weakjets.io.readers.chunks import ReadRequest
    from weakjets.io.readers.inspection import describe_sample

    for line in describe_sample(sample, ReadRequest(source, selection), cut_flow):
        typer.echo(line)
