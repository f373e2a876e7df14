import pytest

from paribus import InputError
from paribus.suites.cache.rows import read_pairs

HEAD = "id,query_a,query_b,binary_label,label,difficulty\n"


def read(project, text, name="pairs.csv", **columns):
    return list(read_pairs(str(project.write(name, text)), columns, []))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("qqp.csv", "id,qid1,question1,question2,is_duplicate\n1,7,a,b,1\n2,8,c,d,0\n"),
        ("paws.tsv", "sentence1\tsentence2\tlabel\na\tb\t1\nc\td\t0\n"),
        ("bare.tsv", "a\tb\t1\nc\td\t0\n"),
        ("excel.csv", "\ufeffquery_a;Query B;Binary Label\r\na;b;TRUE\r\nc;d;miss\r\n"),
        ("fine.csv", "query_a,query_b,label\na,b,para safe\nc,d,UNRELATED\n"),
        ("twice.csv", "query_a,query_b,is_duplicate,label\na,b,1,1\nc,d,0,0\n"),
        (
            "list.json",
            '[{"text1": "a", "text2": "b", "label": true},'
            ' {"text1": "c", "text2": "d", "label": 0}]',
        ),
    ],
)
def test_the_usual_spellings_give_the_same_cases(project, name, text):
    cases = read(project, text, name)
    assert [(c.id, c.input["query_a"], c.input["query_b"], c.truth["is_hit"]) for c in cases] == [
        ("1", "a", "b", True),
        ("2", "c", "d", False),
    ]


def test_columns_can_be_named_and_the_others_become_tags(project):
    text = 'key,old,new,same,domain,team,cluster,context_a\n007,NA,b,yes,Tax law,x,f,"{""u"": 1}"\n'
    (case,) = read(project, text, id="key", query_a="old", query_b="new", binary_label="same")
    assert (case.id, case.cluster, case.tags) == ("007", "f", {"domain": "Tax law", "team": "x"})
    assert (case.input["query_a"], case.input["context_a"]) == ("NA", {"u": 1})


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("y,a,b,maybe,,", 'label "maybe" is neither HIT nor MISS'),
        ("y,a,b,,,", "the label is empty"),
        ("y,a,b,HIT,ADVERSARIAL,", "label ADVERSARIAL means MISS, but binary_label says HIT"),
        ("y,a,b,HIT,SIMILAR,", 'label "SIMILAR" is not one of EQUIV'),
        ("y,a,b,HIT,,brutal", 'difficulty "brutal" is not one of easy'),
        ("y,,b,HIT,,", "query_a is empty"),
        ("x,a,b,HIT,,", r'the id "x" is already used \(.*line 2\)'),
    ],
)
def test_a_bad_row_is_an_error_with_its_file_and_line(project, row, message):
    with pytest.raises(InputError, match=f"pairs.csv, line 3: {message}"):
        read(project, f"{HEAD}x,a,b,HIT,EQUIV,Easy\n{row}\n")


def test_a_bad_row_past_the_limit_still_stops_the_run_before_it_begins(project):
    project.write("pairs.csv", f"{HEAD}x,a,b,HIT,,\ny,a,b,maybe,,\n")
    assert "pairs.csv, line 3" in project.refusal("run cache --data pairs.csv --limit 1 --out run")
    assert not (project.folder / "run").exists()
