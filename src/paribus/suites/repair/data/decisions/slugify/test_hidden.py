from boltons.strutils import slugify


def test_the_ampersand():
    assert slugify("Pots&Pans Outlet") == "pots_and_pans_outlet"


def test_the_dollar_sign():
    assert slugify("Lamps under $35") == "lamps_under_usd_35"


def test_the_percent_sign():
    assert slugify("Rugs: 15% less", delim="-") == "rugs-15-pct-less"


def test_other_signs_are_still_dropped():
    assert slugify("Mix + match @ home") == "mix_match_home"
