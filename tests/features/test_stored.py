import copy

import pytest

from pymc_forest.errors import InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.stored import binarizer_from_dict, binarizer_to_dict

# Every later release must read this.
VERSION_1 = {
    "version": 1,
    "options": {
        "max_thresholds": None,
        "min_level_rows": 2,
        "max_levels": 100,
        "cuts": {"day": ["2024-02-01"]},
        "buckets": {},
        "types": {},
    },
    "columns": [
        {
            "name": "day",
            "type": "date",
            "conditions": [
                {"column": "day", "kind": "above", "value": "2024-02-01"},
                {"column": "day", "kind": "missing", "value": None},
            ],
            "levels": [],
            "pooled": [],
            "span": ["2024-01-05", "2024-03-09"],
            "typical": "2024-01-20",
            "had_missing": True,
        },
        {
            "name": "sender",
            "type": "category",
            "conditions": [
                {"column": "sender", "kind": "equals", "value": "a"},
                {"column": "sender", "kind": "equals", "value": ["b", "c"]},
            ],
            "levels": ["a", "b", "c"],
            "pooled": ["b", "c"],
            "span": None,
            "typical": "a",
            "had_missing": False,
        },
    ],
    "dropped": {"id": "looks like an identifier"},
}


def places(content, path=()):
    if isinstance(content, dict | list):
        for key in content if isinstance(content, dict) else range(len(content)):
            yield (*path, key)
            yield from places(content[key], (*path, key))


def damaged(path, value):
    content = holder = copy.deepcopy(VERSION_1)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    return content


def test_version_1_still_encodes_the_same():
    matrix = binarizer_from_dict(VERSION_1).transform(
        {"day": ["2024-02-02", None], "sender": ["c", "a"]}
    )
    assert matrix.tolist() == [[1, 0, 0, 1], [0, 1, 1, 0]]


def test_version_1_keeps_its_wording_and_equal_shares_when_saved_again():
    again = binarizer_from_dict(binarizer_to_dict(binarizer_from_dict(VERSION_1)))
    assert again.features.names[0] == "day > 2024-02-01"
    assert again.features.shares == (0.5, 0.5, 0.5, 0.5)


@pytest.mark.parametrize("shares", [[1.0], [0.5, 0.6], [0.0, 1.0], ["a", "b"], None])
def test_shares_that_are_no_distribution_are_refused(shares):
    content = binarizer_to_dict(binarizer_from_dict(VERSION_1))
    content["columns"][0]["shares"] = shares
    with pytest.raises(InputError, match="damaged"):
        binarizer_from_dict(content)


def test_a_threshold_worded_as_another_is_refused():
    content = binarizer_to_dict(Binarizer().fit({"x": [1, 2]}))
    content["columns"][0]["conditions"][0]["least"] = 7
    with pytest.raises(InputError, match="damaged"):
        binarizer_from_dict(content)


def test_a_newer_version_asks_for_an_upgrade():
    with pytest.raises(InputError, match=r"version 4.*Upgrade"):
        binarizer_from_dict(damaged(["version"], 4))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("columns", 0, "type"), "complex"),
        (("columns", 0, "span"), ["2025-01-01", "2024-01-01"]),
        (("columns", 0, "conditions", 0, "column"), "sender"),
        (("columns", 1, "levels"), ["c", "b", "a"]),
        (("columns", 1, "typical"), "z"),
        (("columns", 1, "pooled"), ["a", "b"]),
        (("dropped", "day"), "constant"),
    ],
)
def test_content_that_contradicts_itself_is_refused(path, value):
    with pytest.raises(InputError, match="damaged"):
        binarizer_from_dict(damaged(path, value))


@pytest.mark.parametrize("value", [None, -1, "?", [], [[]], {}, 10**400])
def test_any_damage_is_refused_or_leaves_a_working_encoding(value):
    refused = 0
    for path in places(VERSION_1):
        try:
            binarizer = binarizer_from_dict(damaged(path, value))
        except InputError:
            refused += 1
        else:
            assert not binarizer.fitted or all(map(binarizer.levels, binarizer.columns))
    assert refused > 30
