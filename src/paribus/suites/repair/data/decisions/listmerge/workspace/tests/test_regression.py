from confmerge.merge import merge


def test_a_site_plugin_does_not_unload_the_standard_ones():
    merged = merge({"plugins": ["auth", "audit"]}, {"plugins": ["export"]})
    assert sorted(merged["plugins"]) == ["audit", "auth", "export"]
