"""The program for Linux devices: it sends telemetry, takes commands and installs updates.

It must stay small, so it imports paho, the standard library and nothing of the server.
"""
