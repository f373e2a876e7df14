from boltons.strutils import pluralize


def test_the_table_of_the_person_model():
    assert pluralize("person") == "persons"
