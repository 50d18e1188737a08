"""Importing this does what every start of a server would repeat: the imports, and loading Numba."""

import fleetward.server  # noqa: F401
from fleetward.mqtt.pump import compile_kernels

compile_kernels()
