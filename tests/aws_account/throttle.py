"""AWS's side of the quotas, for the proxy and the simulation."""

from collections import Counter

from fleetward.aws_account.quotas import QUOTAS


class Throttle:
    """A bucket for each operation, which holds one second's worth of calls."""

    def __init__(self):
        self.quotas = dict(QUOTAS)
        self.calls, self.throttled = Counter(), Counter()
        self._buckets = {}

    def allows(self, operation, now):
        rate = self.quotas.get(operation, 10)
        tokens, then = self._buckets.get(operation, (rate, now))
        tokens = min(rate, tokens + (now - then) * rate)
        allowed = tokens >= 1
        self._buckets[operation] = (tokens - allowed, now)
        (self.calls if allowed else self.throttled)[operation] += 1
        return allowed
