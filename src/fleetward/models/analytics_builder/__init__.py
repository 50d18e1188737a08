"""Reads the models that Cumulocity's Analytics Builder exports."""
