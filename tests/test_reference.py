import re
from collections import Counter
from pathlib import Path

import pytest

import fleetward
from fleetward.settings import Settings
from scripts.reference import DOCS, PAGES


@pytest.mark.parametrize("page", PAGES)
def test_a_generated_page_is_current(page):
    assert (DOCS / page).read_text() == PAGES[page]() + "\n", "run `make docs`"


def test_every_setting_is_described():
    assert [name for name, field in Settings.model_fields.items() if not field.description] == []


def test_no_two_limits_share_a_name():
    source = "".join(file.read_text() for file in Path(fleetward.__file__).parent.rglob("*.py"))
    names = Counter(re.findall(r'= Limit\(\s*"(\w+)"', source))
    assert names and [name for name, count in names.items() if count > 1] == []
