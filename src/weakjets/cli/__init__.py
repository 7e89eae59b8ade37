"""The `weakjets` command. Each command imports what it needs when it runs, so help is instant."""

import atexit
import gc
import logging
import sys
import warnings

import typer

from weakjets.cli import distributions, inspect, scale_factors, simulate, stages, studies, taggers
from weakjets.errors import WeakjetsError
from weakjets.progress import log

app = typer.Typer(
    help="Quark/gluon jet taggers from impure samples, with no per-jet labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    inspect.inspect,
    simulate.generate,
    simulate.cluster,
    taggers.fit,
    taggers.score,
    taggers.evaluate,
    taggers.export,
    distributions.distributions,
    scale_factors.scale_factors,
    studies.init,
    studies.estimate,
    stages.stage,
):
    app.command()(command)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        import weakjets

        typer.echo(weakjets.__version__)
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, help="Print the version."
    ),
) -> None:
    pass


def main() -> None:
    """Run the command line; a `WeakjetsError` is printed without a traceback."""
    # With TensorFlow imported, the garbage collections at exit would take over a second.
    atexit.register(gc.freeze)
    log.setLevel(logging.INFO)
    log.propagate = False
    log.addHandler(logging.StreamHandler())
    warnings.showwarning = lambda message, *_, **__: log.warning("warning: %s", message)
    try:
        app(prog_name="weakjets")
    except WeakjetsError as error:
        log.error("error: %s", error)
        sys.exit(1)
