"""The native HTTP API. Each module's `router` takes the services that it needs, by type."""
