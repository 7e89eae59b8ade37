"""Typed, closed settings. Every cluster job imports these, so they load no heavy library."""
