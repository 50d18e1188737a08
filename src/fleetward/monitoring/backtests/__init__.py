"""Backtests: a model, or two versions of one, over a period of stored history."""
