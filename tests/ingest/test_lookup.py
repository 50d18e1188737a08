import random

import numpy as np

from fleetward.ingest import Lookup, Spans


def test_it_numbers_keys_as_a_dict_would_while_it_grows():
    rng, twin, resolved = random.Random(5), {}, []

    def resolve(number, scope, key):
        resolved.append(number)
        return [len(key), scope]

    lookup = Lookup(2, resolve)
    for _ in range(30):
        items = [(rng.randrange(3), rng.randbytes(rng.choice([0, 1, 1, 9, 300]))) for _ in range(300)]
        scopes = np.array([scope for scope, _ in items], np.int32)
        ids = lookup.intern(Spans.join([key for _, key in items]), scopes)
        assert ids.tolist() == [twin.setdefault(item, len(twin)) for item in items]
        assert lookup.rows(ids).T.tolist() == [[len(key), scope] for scope, key in items]
    assert resolved == list(range(len(twin)))
