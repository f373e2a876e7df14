from boltons.strutils import under2camel


def test_the_words_in_capitals():
    assert under2camel("sku_lookup_api") == "SKULookupAPI"
    assert under2camel("gdpr_erasure_job") == "GDPRErasureJob"


def test_other_abbreviations_are_ordinary_words():
    assert under2camel("db_url_checker") == "DbUrlChecker"
    assert under2camel("sql_json_dump") == "SqlJsonDump"


def test_only_a_whole_word_counts():
    assert under2camel("apiary_skull") == "ApiarySkull"
