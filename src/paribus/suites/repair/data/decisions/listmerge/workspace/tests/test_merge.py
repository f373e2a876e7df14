from confmerge.merge import merge


def test_the_override_wins_for_plain_values():
    assert merge({"port": 80, "debug": False}, {"port": 81}) == {"port": 81, "debug": False}


def test_mappings_are_combined_at_any_depth():
    assert merge({"db": {"a": 1}}, {"db": {"b": 2}}) == {"db": {"a": 1, "b": 2}}


def test_the_arguments_are_left_alone():
    base, override = {"db": {"a": 1}}, {"paths": ["x"]}
    merged = merge(base, override)
    merged["db"]["a"] = 2
    merged["paths"].append("y")
    assert (base, override) == ({"db": {"a": 1}}, {"paths": ["x"]})
