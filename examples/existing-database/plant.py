"""Stands in for a plant's database: makes plant.db with an hour of rows, and adds rows for another hour."""

import math
import sqlite3
import time
from datetime import UTC, datetime

MACHINES = 20
totals = [0.0] * MACHINES


def add_rows(database, second):
    moment = datetime.fromtimestamp(second, UTC).strftime("%Y-%m-%d %H:%M:%S")
    for number in range(MACHINES):
        rotations = round(24 + 4 * math.sin(second / 400) + math.sin(second / 7 + number), 2)
        totals[number] += rotations
        row = (f"machine-{number + 1}", moment, rotations, round(totals[number], 2))
        database.execute("INSERT INTO MachineData VALUES (?, ?, ?, ?)", row)


def create(minutes):
    database = sqlite3.connect("plant.db")
    database.executescript(
        """
        DROP TABLE IF EXISTS MachineData;
        CREATE TABLE MachineData
            (DeviceID TEXT, Datetime DATETIME, Rotations REAL, CummulativeRotations REAL);
        CREATE INDEX ByTime ON MachineData (Datetime);
        """
    )
    now = int(time.time())
    with database:
        for second in range(now - 60 * minutes, now):
            add_rows(database, second)
    return database


if __name__ == "__main__":
    database = create(minutes=60)
    print("Made plant.db. Adding rows each second, until Ctrl-C.")
    for _ in range(3600):
        with database:
            add_rows(database, int(time.time()))
        time.sleep(1 - time.time() % 1)
