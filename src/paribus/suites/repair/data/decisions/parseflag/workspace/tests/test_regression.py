from cfg.flags import flag


def test_the_dashboard_can_be_enabled_as_staging_does_it():
    assert flag("NEW_DASHBOARD", environment={"NEW_DASHBOARD": "on"}) is True
