from boltons.strutils import under2camel


def test_the_generated_name_matches_the_class():
    assert under2camel("http_client") == "HTTPClient"
