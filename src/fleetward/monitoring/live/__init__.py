"""Runs the lineup on the log as it grows.

A pipeline reads its partitions in order of arrival and feeds its runners. They all stand at the same place
between rounds, so one checkpoint covers them, and cross-device blocks see every device at the same instant.
A single node has one pipeline. A cluster has nine, whose scopes are in `scopes.py`.
"""
