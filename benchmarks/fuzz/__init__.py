"""Generated input: atheris for the parsers, and schemathesis for the HTTP API."""
