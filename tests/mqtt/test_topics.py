import random

from fleetward.mqtt.topics import FilterTree


def plainly_matches(topic_filter, topic):
    wanted, levels = topic_filter.split("/"), topic.split("/")
    if topic.startswith("$") and wanted[0] in "+#" and wanted[0]:
        return False
    if wanted[-1] == "#":
        wanted = wanted[:-1] + ["+"] * max(1, len(levels) - len(wanted) + 1)
    return len(wanted) == len(levels) and all(
        want in ("+", level) for want, level in zip(wanted, levels, strict=True)
    )


def test_the_tree_finds_what_trying_every_filter_finds():
    chance, tree, filters = random.Random(1), FilterTree(), set()

    def path(*levels):
        return "/".join(chance.choices(["a", "b", "", "$c", *levels], k=chance.randint(1, 3)))

    for _ in range(2_000):
        topic_filter = path("+") + chance.choice(["", "", "/#"])
        if topic_filter in filters:
            tree.remove(topic_filter)
        else:
            tree.setdefault(topic_filter, topic_filter)
        filters ^= {topic_filter}
        topic = path()
        assert sorted(tree.match(topic)) == sorted(each for each in filters if plainly_matches(each, topic))
