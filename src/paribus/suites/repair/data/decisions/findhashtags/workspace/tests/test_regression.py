from boltons.strutils import find_hashtags


def test_a_ranking_is_not_a_hashtag():
    assert find_hashtags("We are #1 again, see ticket #482 #proud") == ["proud"]
