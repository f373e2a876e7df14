from boltons.strutils import pluralize


def test_the_formal_plurals():
    assert pluralize("index") == "indexes"
    assert pluralize("Matrix") == "Matrixes"
    assert pluralize("PERSON") == "PERSONS"


def test_other_irregular_plurals_stay():
    assert pluralize("criterion") == "criteria"
    assert pluralize("Appendix") == "Appendices"
