"""Runs models: lays their graphs and instances out in memory, and walks them with one compiled driver."""
