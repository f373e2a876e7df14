from boltons.strutils import slugify


def test_titles_that_differ_in_a_symbol_get_different_slugs():
    titles = ["Gifts 50", "Gifts $50", "Gifts 50%", "Gifts & 50"]
    assert len({slugify(title) for title in titles}) == len(titles)
