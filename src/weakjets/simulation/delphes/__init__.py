"""Delphes as a subprocess: particle flow, with pile-up."""
