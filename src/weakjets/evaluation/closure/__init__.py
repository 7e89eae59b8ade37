"""Closure tests: what the mixtures themselves reveal about wrong assumptions."""
