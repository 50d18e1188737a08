from fleetward.api.auth import DeviceOrOperator, DeviceOrViewer

__all__ = ["DeviceOrOperator", "DeviceOrViewer"]
