"""`bench check`: named conformance checks, for any plugin."""
