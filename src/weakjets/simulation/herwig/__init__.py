"""Herwig 7 as a subprocess, whose events arrive through a pipe."""
