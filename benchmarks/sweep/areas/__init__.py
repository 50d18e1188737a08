"""The cases: one file, and one fresh server, for each area."""
