from sqlalchemy import JSON, BigInteger, Boolean, Column, Table

from fleetward.storage import metadata

controllers = Table(
    "hawkbit_controllers",
    metadata,
    Column("device_id", BigInteger, primary_key=True, autoincrement=False),
    # The execution that the device has started, until it has reported its end or been told of it.
    Column("working_on", BigInteger),
    Column("wants_attributes", Boolean, nullable=False),
    # The names of the attributes that came from the device, which alone it may remove.
    Column("attributes", JSON, nullable=False),
)
