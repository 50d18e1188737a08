"""Scenarios of the other tests, chosen for the variety of their SQL, run on PostgreSQL."""

import pytest

from tests.rollouts import test_control, test_executions, test_membership, test_releases, test_waves
from tests.rollouts.world import World


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
@pytest.mark.parametrize(
    "scenario",
    [
        test_control.test_retrying_reopens_a_completed_rollout_for_the_failed_alone,
        test_control.test_the_rate_changes_while_it_runs,
        test_control.test_a_template_fills_what_is_left_out,
        test_executions.test_failures_are_grouped_by_reason,
        test_executions.test_devices_are_told_when_their_list_or_its_head_changes,
        test_membership.test_deleted_devices_do_not_keep_a_rollout_open,
        test_releases.test_each_device_rolls_back_to_what_it_had,
        test_releases.test_an_old_continuous_rollout_never_downgrades,
        test_waves.test_offline_devices_do_not_hold_a_wave_up,
    ],
)
def test_it_holds_on_postgresql(any_storage, clock, scenario):
    world = World(any_storage, clock)
    try:
        scenario(world)
    finally:
        world.close()
