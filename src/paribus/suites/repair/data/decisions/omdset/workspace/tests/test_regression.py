from boltons.dictutils import OrderedMultiDict


def test_a_replaced_header_has_one_value():
    headers = OrderedMultiDict([("accept", "text/html"), ("accept", "text/plain")])
    headers["accept"] = "image/png"
    assert headers.getlist("accept") == ["image/png"]
