"""Pythia 8 in this process, with an early veto of events that cannot pass the selection."""
