"""Analytics models: their documents, their blocks, and the runner that evaluates them for each device.

Nothing here touches storage or a clock. Batches go in, and effects come out. A package that adds blocks
imports from `block`, `steps` and `wires`.
"""

from fleetward.models.analytics_builder.conversion import Imported, import_analytics_builder
from fleetward.models.block import Channel
from fleetward.models.catalogue import BlockDescription, catalogue
from fleetward.models.chains import check_chains, split, upstream
from fleetward.models.document import Document, Parameter, parse, to_yaml
from fleetward.models.effects import (
    Action,
    ClearAlarm,
    Effects,
    Late,
    LocalNames,
    Log,
    Names,
    Notify,
    Output,
    RaiseAlarm,
    SendCommand,
    Signal,
    WriteAttributes,
    WriteShadow,
)
from fleetward.models.engine.exchange import Exchange
from fleetward.models.engine.inspection import Counters, Failure, Probe, ProbedWire
from fleetward.models.engine.runner import Runner, precompile
from fleetward.models.model import Model
from fleetward.models.validation import Fault, Validation, build, check

__all__ = [
    "Action",
    "BlockDescription",
    "Channel",
    "ClearAlarm",
    "Counters",
    "Document",
    "Effects",
    "Exchange",
    "Failure",
    "Fault",
    "Imported",
    "Late",
    "LocalNames",
    "Log",
    "Model",
    "Names",
    "Notify",
    "Output",
    "Parameter",
    "Probe",
    "ProbedWire",
    "RaiseAlarm",
    "Runner",
    "SendCommand",
    "Signal",
    "Validation",
    "WriteAttributes",
    "WriteShadow",
    "build",
    "catalogue",
    "check",
    "check_chains",
    "import_analytics_builder",
    "parse",
    "precompile",
    "split",
    "to_yaml",
    "upstream",
]
