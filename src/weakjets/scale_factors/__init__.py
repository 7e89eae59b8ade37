"""Data/simulation scale factors, and their correctionlib output."""
