from cfg.flags import parse_flag


def test_exactly_two_words_enable():
    spellings = ["1", "yes", "y", "t", "enable", "enabled", "ON", "TRUE", "off", "0"]
    assert [text for text in spellings if parse_flag(text)] == ["ON", "TRUE"]
