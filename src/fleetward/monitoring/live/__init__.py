"""Runs the lineup on the log as it grows.

One thread reads the log in order of arrival and hands each worker the readings of its partitions. All workers
stand at the same place between rounds, so one checkpoint covers them all, and cross-device blocks see every
device at the same instant, whatever the number of workers.
"""
