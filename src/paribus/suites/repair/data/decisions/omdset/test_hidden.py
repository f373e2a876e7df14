from boltons.dictutils import OrderedMultiDict


def reassigned():
    stops = OrderedMultiDict([("via", "north-gate"), ("to", "dock"), ("via", "east-gate")])
    stops["via"] = "south-gate"
    return stops


def test_the_old_values_cannot_be_popped():
    assert reassigned().popall("via") == ["south-gate"]


def test_the_key_goes_with_its_one_value():
    stops = reassigned()
    assert stops.poplast("via") == "south-gate"
    assert "via" not in stops


def test_the_old_values_are_not_counted():
    assert reassigned().counts()["via"] == 1
