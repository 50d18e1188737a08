"""Telemetry: loads, disk, queries and live push."""
