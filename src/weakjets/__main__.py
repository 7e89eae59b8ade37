"""`python -m weakjets`."""

from weakjets.cli import main

main()
