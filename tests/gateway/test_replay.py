import pytest

from gateway_calls import MODEL, PROMPT, WIRES, call, one_call, open_trial
from paribus.contract import Unavailable
from paribus.errors import InputError
from paribus.gateway import GatewayOptions, ModelTable, ask, read_transcript
from paribus.suite import Trial
from scripted_model import Say, ToolCall

FORMAT_1 = """\
{"type":"header","version":1,"name":"n","model":"a/b","model_id":"b","route":"direct","started":1}
{"type":"call","wire":"chat","path":"chat/completions","position":0,"stream":false,\
"request":{"messages":[1],"tools":[9]},"status":200,"reply":"{}"}
{"type":"call","wire":"chat","path":"chat/completions","position":1,"stream":false,\
"request":{"messages":[2,3]},"same":["tools"],"extends":{"messages":1},"note":"cut"}
"""


def converse(gateway, folder, wire, stream, noise, turns=3):
    trial = Trial(f"{wire}-{stream}", "arm", MODEL, 0, 0, 60, folder, None)
    with open_trial(gateway, trial=trial) as opened:
        replies = [
            call(gateway, opened, wire, stream=stream, texts=[PROMPT, *[noise] * 2 * n])
            for n in range(turns)
        ]
    return replies, opened.close()


def test_a_run_is_replayed_by_position_with_no_provider(gateway, server, start, tmp_path):
    earlier, later = tmp_path / "earlier", tmp_path / "later"
    converse(gateway, earlier, "chat", False, "an attempt that a later one replaced")
    server.script = lambda request: Say(f"Turn {request.turn}.", [ToolCall("bash", {})])
    ways = [(wire, stream) for wire in WIRES for stream in (False, True)]
    recorded = [converse(gateway, earlier, *way, "took 1 s") for way in ways]
    question = {"name": "q", "transcript": earlier / "q.transcript.jsonl"}
    answer = ask(gateway, MODEL, "hello", **question)
    server.reset()

    replaying = start(keys={}, replay=earlier, rate_card=None, base_url=None)
    assert replaying.models.base_url == server.base_url
    assert [converse(replaying, later, *way, "took 2 s") for way in ways] == recorded
    assert ask(replaying, MODEL, "hello", name="q") == answer
    assert converse(replaying, later, "chat", True, "", 4)[1].outage.reason == "replay_missing"
    with pytest.raises(Unavailable, match="no readable transcript"):
        ask(replaying, MODEL, "hello", name="never asked")
    assert not server.requests and replaying.spent_usd() == 0


def test_a_transcript_holds_each_message_once_and_reads_back_whole(gateway, server, tmp_path):
    _, meter = converse(gateway, tmp_path, "anthropic", False, "more")
    [path] = tmp_path.rglob("*.transcript.jsonl")
    transcript = read_transcript(path)
    assert [c.request for c in transcript.calls] == [request.body for request in server.requests]
    assert transcript.meter == meter
    assert path.read_text().count("Run test.sh") == 1


def test_a_refused_request_is_in_the_transcript(gateway, tmp_path):
    one_call(gateway, model="stronger", transcript=tmp_path / "t")
    [refused] = read_transcript(tmp_path / "t").calls
    assert refused.status is None and "stronger" in refused.note


def test_format_1_is_read_even_when_a_kill_cut_it_short(tmp_path):
    (tmp_path / "t").write_text(FORMAT_1 + '{"type":"ca')
    transcript = read_transcript(tmp_path / "t")
    assert transcript.calls[1].request == {"messages": [1, 2, 3], "tools": [9]}
    assert transcript.meter is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FORMAT_1.replace('"version":1', '"version":2'), "upgrade paribus"),
        (FORMAT_1 + "junk\n", "line 4"),
        ("", "cannot be read"),
    ],
)
def test_a_bad_transcript_is_refused(tmp_path, text, message):
    (tmp_path / "t").write_text(text)
    with pytest.raises(InputError, match=message):
        read_transcript(tmp_path / "t")


def test_a_folder_without_transcripts_cannot_be_replayed(tmp_path):
    with pytest.raises(InputError, match="holds no transcripts"):
        ModelTable.load(GatewayOptions(replay=tmp_path / "nothing"))
