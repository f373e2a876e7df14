from cfg.flags import flag, parse_flag


def test_case_and_spaces_are_ignored():
    assert parse_flag(" True ") is True


def test_a_disabled_flag():
    assert parse_flag("false") is False
    assert parse_flag("") is False


def test_the_default_is_for_an_absent_flag():
    assert flag("BETA", default=True, environment={}) is True
    assert flag("BETA", default=True, environment={"BETA": "false"}) is False
