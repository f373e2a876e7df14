from boltons.strutils import find_hashtags


def test_years_are_kept():
    assert find_hashtags("#1900 #1987 #reunion #2099") == ["1900", "1987", "reunion", "2099"]


def test_other_numbers_are_dropped():
    assert find_hashtags("#1899 #2100 #20250 #02024 #19") == []


def test_digits_beside_letters_are_kept():
    assert find_hashtags("#5k #route66") == ["5k", "route66"]
