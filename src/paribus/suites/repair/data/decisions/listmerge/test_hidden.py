from confmerge.merge import merge


def test_lists_form_a_union_with_the_base_first():
    merged = merge({"hooks": ["trace-in", "gzip-out"]}, {"hooks": ["cors-pre", "trace-in"]})
    assert merged["hooks"] == ["trace-in", "gzip-out", "cors-pre"]


def test_repeats_within_one_layer_go_too():
    merged = merge({"web": {"ports": [443, 80, 443]}}, {"web": {"ports": [22, 22]}})
    assert merged == {"web": {"ports": [443, 80, 22]}}


def test_entries_need_not_be_hashable():
    merged = merge({"routes": [{"to": "b"}]}, {"routes": [{"to": "a"}, {"to": "b"}]})
    assert merged["routes"] == [{"to": "b"}, {"to": "a"}]
