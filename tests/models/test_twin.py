"""Random models on random input give what the twin gives, however and wherever they run."""

import random

import pytest

from fleetward.models import Document, LocalNames, Runner, Validation, build
from fleetward.models.catalogue import find
from tests.models import twin
from tests.models.support import START, Bench, at, readings

DEVICES, END = range(4), 90
WINDOWS = [3, 10, 40]
CHOICES = {
    "and": [{}], "or": [{}], "not": [{}], "delta": [{}], "difference": [{}], "counter_increase": [{}],
    "rate_of_change": [{}], "latch_values": [{}], "direction_detection": [{"hysteresis": 2}],
    "average": [{"window": w} for w in WINDOWS] + [{"window": 10, "output_threshold": 1.37}],
    "integral": [{"window": w} for w in WINDOWS],
    "standard_deviation": [{"window": 40}], "gradient": [{"window": 10}], "min_max": [{"window": 10}],
    "discrete_statistics": [{"window": 10}], "crossing_counter": [{"window": 10, "threshold": 4.3}],
    "exponential_average": [{"alpha": 0.25}],
    "threshold": [{"value": 4.3}, {"value": 4.3, "direction": "below", "hysteresis": 1, "duration": 2}],
    "range": [{"lower": 2.3, "upper": 6.3}], "limit": [{"lower": 2}], "counter": [{"maximum": 5}],
    "combiner": [{"mode": mode} for mode in ("max", "latest", "latest_changed")],
    "gate": [{}, {"close_duration": 3, "null_value": -1}], "pulse": [{"mode": "change"}, {"mode": "true"}],
    "selector": [{"values": [1, "two", 3, 4, 5], "otherwise": 0}], "rate_limiter": [{"period": 4}],
    "time_delay": [{"delay": 2.5}], "missing_data": [{"duration": 3}], "constant_value": [{"value": 3}],
    "toggle": [{}, {"set_delay": 1, "reset_delay": 2}], "duration": [{"period": 5}],
    "cron_timer": [{"schedule": "*/7 * * * * *"}], "text_substitution": [{"template": "is #{object}"}],
    "expression": [{"expression": "input1 > 3 ? input1 * 2 : -1"}, {"expression": '"n" + input1'}],
}  # fmt: skip


def random_model(rng, name, metrics):
    blocks = {metric: {"type": "measurement", "metric": metric} for metric in metrics}
    blocks["e"] = {"type": "event", "event": "e"}
    ports = list(blocks)
    while len(blocks) < 12:
        kind = rng.choice(list(CHOICES))
        wired = [port.name for port in find(kind).inputs if not port.optional or rng.random() < 0.4]
        entry = {"type": kind, "inputs": {port: rng.choice(ports) for port in wired}} | rng.choice(
            CHOICES[kind]
        )
        label = f"b{len(blocks)}"
        if not Validation(Document(name=name, blocks=blocks | {label: entry})).faults:
            blocks[label] = entry
            ports += [f"{label}.{port.name}" for port in find(kind).outputs]
    for index, port in enumerate(ports):
        blocks[f"log{index}"] = {"type": "logger", "inputs": {"value": port}}
    source = rng.choice(metrics)
    blocks["write"] = {"type": "write_measurement", "metric": f"from_{name}", "inputs": {"value": source}}
    return build(Document(name=name, blocks=blocks))


def random_rows(rng):
    def value(metric):
        return {} if metric == "e" else rng.choice([*range(9)] * 4 + [2.5, True, False, "broken"])

    moments = [(device, rng.randrange(1, 2 * END - 40) / 2) for device in DEVICES for _ in range(30)]
    rows = [(device, m, time, value(m)) for device, time in moments for m in "xye" if rng.random() < 0.6]
    return sorted(rows, key=lambda row: row[2])


def outputs(benches):
    """By device and block, since nothing orders one of those against another."""
    found = {}
    for bench in benches:
        for action in bench.actions:
            found.setdefault((action.device, action.model, action.block), []).append(
                (action.time, action.text)
            )
    return found


def backtest(rng, models, rows):
    bench = Bench(*models, devices=DEVICES, live=False)
    while rows:
        size = rng.choice([1, 7, 100])
        batch, rows = rows[:size], rows[size:]
        bench.send(*sorted(batch, key=lambda row: row[:2]))
        if rng.random() < 0.1:
            bench.restart()
    return outputs([bench.tick(END)])


def live(rng, models, rows):
    """Each reading is under way for up to the reorder delay. Workers restart, and their number changes."""
    names = LocalNames()
    workers = [Bench(*models, devices=[d for d in DEVICES if d % 2 == n], names=names) for n in range(2)]
    all_workers = list(workers)
    # A device's clock follows its newest timestamp, so readings of one instant travel together.
    delays = {(row[0], row[2]): rng.choice([0, 0.25, 0.75]) for row in rows}
    arrivals = {}
    for row in rows:
        arrivals.setdefault(row[2] + delays[row[0], row[2]], []).append(row)
    for arrival, delivery in sorted(arrivals.items()):
        for index, worker in enumerate(workers):
            worker.tick(arrival)
            own = [row for row in delivery if row[0] % len(workers) == index]
            worker.runner.feed(readings(names, own), at(arrival))
            worker.collect()
        if rng.random() < 0.02:
            saved, count = [worker.runner.snapshot() for worker in workers], rng.choice([1, 2, 3])
            workers = [Bench(names=names) for _ in range(count)]
            all_workers += workers
            for index, worker in enumerate(workers):
                worker.runner = Runner(names, 0)
                worker.runner.load(models)
                for each in saved:
                    worker.runner.restore(each, lambda devices, n=index, of=count: devices % of == n)
    for worker in workers:
        worker.tick(END + 2)
    assert not any(worker.late for worker in all_workers)
    found = {
        key: [each for each in values if each[0] <= at(END)] for key, values in outputs(all_workers).items()
    }
    return {key: values for key, values in found.items() if values}


@pytest.mark.parametrize("seed", range(25))
def test_the_driver_agrees_with_its_twin(seed):
    rng = random.Random(seed)
    models = [random_model(rng, "z", ["x", "y"]), random_model(rng, "a", ["x", "from_z"])]
    rows, expected = random_rows(rng), {}
    for device in DEVICES:
        own = [(metric, at(time), value) for d, metric, time, value in rows if d == device]
        for name, block, time, effect in twin.run(models, own, START, at(END)):
            if block != "write":
                expected.setdefault((device, name, block), []).append((time, effect["text"]))
    assert len(expected) > 30
    assert backtest(rng, models, rows) == expected
    assert live(rng, models, rows) == expected
