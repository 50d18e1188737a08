"""Saved dashboards: what the console draws, for which devices, and where on the page."""

from fleetward.dashboards.store import Dashboards
from fleetward.dashboards.values import Dashboard, DashboardEdit, DashboardSummary

__all__ = ["Dashboard", "DashboardEdit", "DashboardSummary", "Dashboards"]
