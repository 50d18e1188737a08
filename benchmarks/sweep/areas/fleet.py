"""Devices, shadows, queries, groups and lists."""

import json
import random
from functools import cache

from benchmarks.sweep.cases import scenario
from benchmarks.sweep.inputs import as_csv, device_rows, fields, fleet, parse_csv


@scenario("client", 1, 100)
def one_device(rig, step, n):
    devices, shadows, name, values = rig.client.devices, rig.client.shadows, rig.name(), fields(n)
    step("add a device with n attributes", lambda: devices.add(name, "pump", values), writes=1)
    assert step("get a device with n attributes", lambda: devices.get(name), reads=1)["attributes"] == values
    step("edit one of n attributes", lambda: devices.update(name, attributes={"m0": 1}), writes=1)
    step("report n shadow values", lambda: shadows.update(name, {"reported": values}), writes=1)
    step("change one of n shadow values", lambda: shadows.update(name, {"desired": {"m0": 2}}), writes=1)
    found = step("get a shadow of n values", lambda: shadows.get(name), reads=1)
    assert found["reported"] == values
    assert step("search after a write of n values", lambda: devices.search(f"thingName:{name}"))["total"] == 1
    step("issue a device's token", lambda: devices.issue_token(name), writes=1)
    step("delete a shadow", lambda: shadows.delete(name), writes=1)
    step("delete a device", lambda: devices.delete(name), writes=1)


@scenario("client")
def device_types(rig, step, _):
    devices, name = rig.client.devices, rig.name()
    step("save a device type", lambda: devices.save_type(name, description="Pumps"), writes=1)
    assert name in str(step("list device types", devices.types))
    step("delete a device type", lambda: devices.delete_type(name), writes=1)


@scenario("client", 1, 2_000)
def many_devices(rig, step, n):
    client, selections, kind = rig.client, rig.client.selections, rig.name("kind")
    rows, query = device_rows(kind, n), f"thingTypeName:{kind}"
    file = rig.file(".csv", text := as_csv(rows))

    def parse():
        return [json.dumps(row) for row in parse_csv(text)]

    def rewrite():
        return [json.dumps(json.loads(each)) for each in documents]

    documents = list(map(json.dumps, rows))
    step("preview an import of n devices", lambda: client.devices.import_file(file, True), plain=parse)
    step("import n devices", lambda: client.devices.import_file(file), writes=n, plain=parse)
    assert step("count n devices just imported", lambda: selections.count(query), reads=n) == n
    step("import n devices again", lambda: client.devices.import_file(file), reads=n, plain=parse)
    assert len(step("list n devices", lambda: list(selections.devices(query)), reads=n)) == n
    for form in ("csv", "jsonl"):
        written = step(
            f"export n devices as {form}",
            lambda form=form: b"".join(client.devices.export(query, form)),
            reads=n,
            plain=rewrite,
        )
        assert written.count(kind.encode()) == 2 * n
    change = {"reads": n, "writes": n, "plain": rewrite}
    assert step("edit n devices", lambda: selections.edit(query, attributes={"rev": 2}), **change) == n
    state = {"desired": fields(5)}
    assert step("write n shadows", lambda: selections.update_shadows(query, state), **change) == n
    # Each of these devices is two rows: itself and its shadow.
    assert step("delete n devices", lambda: selections.delete(query), writes=2 * n) == n
    step("seed n devices", lambda: client.devices.seed(rig.name(), n), writes=2 * n)


@scenario("client", 1, 2_000)
def searches(rig, step, n):
    (query, names), devices, selections = fleet(rig, n), rig.client.devices, rig.client.selections
    terms = {
        "a wildcard": "attributes.serial:*n*",
        "a version": "attributes.firmware>=2.0.0",
        "a range": "attributes.load:[0 TO 1]",
        "a phrase": 'NOT attributes.site:"no such place"',
    }
    for kind, term in terms.items():
        found = step(f"search n by {kind}", lambda term=term: devices.search(f"{query} {term}"), reads=n)
        assert found["total"] == n
    either = " OR ".join(f"thingName:{name}" for name in random.sample(names, n // 10 + 1))
    assert step("search for n/10 names", lambda: selections.count(either), reads=n) == n // 10 + 1
    assert step("the last page of n", lambda: devices.search(query, 10, n - 1), reads=1)["items"]
    assert step("facets of n", lambda: selections.facets(query, ["attributes.serial"]), reads=n)
    assert (
        step("statistics of n", lambda: selections.statistics(query, "attributes.load"), reads=n)["count"]
        == n
    )
    assert step("list the query's fields", devices.fields)
    assert step("complete a value among n", lambda: devices.complete("attributes.serial:sn"), reads=n)
    chosen = {"query": query, "include": names, "exclude": [f"{name}z" for name in names]}
    assert step("preview n included, n unknown excluded", lambda: selections.preview(chosen), reads=n)
    assert step("explain one of n", lambda: selections.explain(chosen, names[0]))


@scenario("client", 1, 2_000)
def large_groups(rig, step, n):
    (query, names), groups, name = fleet(rig, n), rig.client.groups, rig.name()
    step("create a group", lambda: groups.create(name), writes=1)
    assert step("add n names to a group", lambda: groups.add(name, {"devices": names}), writes=n) == n
    step("get a group of n", lambda: groups.get(name), reads=1)
    step("edit a group of n", lambda: groups.update(name, description="All"), writes=1)
    assert step("remove one of a group's n", lambda: groups.remove(name, {"device": names[0]}), writes=1) == 1
    step("delete a group of n", lambda: groups.delete(name), writes=n)
    step("create a dynamic group of n", lambda: groups.create(name, query=query), writes=1)
    assert step("count a dynamic group of n", lambda: rig.client.selections.count({"group": name})) == n
    groups.delete(name)


@cache
def group_chain(rig, length):
    """Each group of it has three more below it."""
    chain = [rig.name() for _ in range(length)]
    for parent, name in zip([None, *chain], chain, strict=False):
        rig.client.groups.create(name, parent=parent)
        for _ in range(3):
            rig.client.groups.create(rig.name(), parent=name)
    return chain


@scenario("client", 1, 9)
def deep_groups(rig, step, n):
    (_, names), client, chain = fleet(rig, 2_000), rig.client, group_chain(rig, n)
    last, top = rig.name(), {"group": chain[0]}
    step("create a group n deep", lambda: client.groups.create(last, parent=chain[-1]), writes=1)
    step("add a device n deep", lambda: client.groups.add(last, {"device": names[0]}), writes=1)
    assert step("count through 4n groups", lambda: client.selections.count(top), reads=4 * n) == 1
    step("get a device n groups deep", lambda: client.devices.get(names[0]), reads=n)
    total = len(client.groups.list())
    assert len(step("list 4n groups and more", client.groups.list, reads=total)) == total
    step("move a tree of 4n groups", lambda: client.groups.update(chain[0], parent=None), writes=1)


@scenario("client", 1, 20_000)
def long_lists(rig, step, n):
    lists, name, names = rig.client.lists, rig.name(), [row["name"] for row in device_rows("Gerät", n)]
    step("save a list of n", lambda: lists.save(name, names), writes=n)
    rig.client.devices.add(rig.name())  # a fleet does not stand still between edits
    step("add one to a list of n", lambda: lists.add(name, ["one"]), writes=1)
    step("remove one from a list of n", lambda: lists.remove(name, ["one"]), writes=1)
    step("get a list of n", lambda: lists.get(name), reads=1)
    step("list the lists, one of n", lists.list, reads=1)
    assert sorted(step("read a list of n", lambda: lists.names(name), reads=n)) == sorted(names)
    page = step("a page of a list of n", lambda: rig.api("GET", f"lists/{name}/names?limit=1"), reads=1)
    assert page["total"] == n
    upload = {"file": ("names.csv", text := "\r\n".join(names))}
    step(
        "read a file of n names",
        lambda: rig.api("POST", "imports/names", files=upload),
        plain=lambda: parse_csv(text),
    )
    step("delete a list of n", lambda: lists.delete(name), writes=n)
