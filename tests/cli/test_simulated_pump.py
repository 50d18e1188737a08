import numpy as np

from fleetward.simulator import Machine
from fleetward.times import DAY, MINUTE


def test_a_pumps_past_looks_like_its_readings_and_its_total_goes_on_from_there():
    moments, pump, twin = np.arange(0, DAY, MINUTE), Machine("pump-007"), Machine("pump-007")
    past, readings = pump.past(moments, 60), [twin.measure(int(moment), 60) for moment in moments]
    for metric in "rotations", "temperature":
        noise = past[metric] - [each[metric] for each in readings]
        assert abs(noise.mean()) < 0.1 and 0.5 < noise.std() < 1
    assert np.allclose(np.diff(past["total_rotations"]), 60 * past["rotations"][1:], atol=0.4)
    assert 0 < pump.measure(DAY)["total_rotations"] - past["total_rotations"][-1] < 50
