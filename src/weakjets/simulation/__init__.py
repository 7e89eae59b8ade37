"""Event generators behind one interface, and the detector simulation."""
