"""hawkBit's device API (DDI), so that SWUpdate and RAUC fleets take part in rollouts unchanged.

hawkBit's action is our execution, and has its id.
"""

from fleetward.hawkbit.routes import router

__all__ = ["router"]
