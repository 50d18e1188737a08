"""AWS IoT's HTTP API and `$aws/` topics, turned into calls on the fleet and the rollouts."""
