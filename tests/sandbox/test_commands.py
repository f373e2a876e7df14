"""What holds for every back end. Container tests do much at once, since each start is slow."""

import os
import socket

import pytest

from paribus.contract import Unavailable
from paribus.errors import InputError
from paribus.sandbox import Limits, Mount, Spec, check_backend, open_sandbox
from sandbox_support import echo_socket, is_running, on_backends, unique_sleep
from support import wait_until

ALL = ("bubblewrap", "none", "podman", "docker")
CONFINING = ("bubblewrap", "podman", "docker")


@on_backends(*ALL)
def test_commands_run_in_turn_on_the_same_files(start, tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTED_KEY", "secret")
    (tmp_path / "sub").mkdir()
    box = start(workspace=tmp_path, environment={"A": "spec", "B": "spec"})
    first = box.run(
        'cat >~/note; printf "%s|" "$A" "$B" "$C" "$PLANTED_KEY"; echo oops >&2; exit 7',
        environment={"B": " é 'q' #$x", "C": "two\nlines"},
        stdin=b"kept\xff",
    )
    assert (first.status, first.ok, first.timed_out) == (7, False, False)
    assert first.stdout.decode() == "spec| é 'q' #$x|two\nlines||"
    assert first.stderr == b"oops\n"
    second = box.run("cat - ~/note >made; pwd; pwd >&2", cwd="sub", merge_output=True)
    assert second.stdout.decode() == f"{box.workdir}/sub\n" * 2
    assert (tmp_path / "sub/made").read_bytes() == b"kept\xff"
    assert box.run(["no-such-program", "; true"]).status == 127
    assert box.missing(["bash", "no such", "nope"]) == ["no such", "nope"]


@on_backends("bubblewrap", "none")
def test_statuses_and_lookups(start):
    box = start()
    assert box.run("exit 1").status == 1
    assert box.run("kill -TERM $$").status == 143
    assert box.run("true", stdin=b"x" * 5_000_000).ok
    assert box.which("sh").endswith("/sh")
    assert box.which("nope") is None


@on_backends(*ALL)
def test_a_timeout_kills_daemons_and_keeps_files(start):
    box, daemon = start(), unique_sleep()
    outcome = box.run(
        f"echo x >~/f; echo begun; (setsid {daemon} &); exec >&-; sleep 99", seconds=2
    )
    assert (outcome.timed_out, outcome.status, outcome.stdout) == (True, 137, b"begun\n")
    wait_until(lambda: not is_running(daemon))
    assert box.run("cat ~/f").stdout == b"x\n"


@on_backends("bubblewrap", "none", "podman")
def test_a_daemon_neither_delays_its_command_nor_outlives_the_sandbox(start):
    box, daemon = start(), unique_sleep()
    outcome = box.run(f"setsid {daemon} & until grep -q ^sleep /proc/$!/comm; do :; done")
    assert outcome.ok
    box.close()
    wait_until(lambda: not is_running(daemon))


@on_backends("bubblewrap", "podman")
def test_output_and_log_keep_both_ends(start, tmp_path):
    box, log = start(limits=Limits(output_bytes=20)), tmp_path / "logs/agent.log"
    box.run("echo short >&2", log=log)
    outcome = box.run("echo first; head -c 1000000 /dev/zero | tr '\\0' x; echo last", log=log)
    expected = b"first\nxxxx\n[999991 bytes of output left out]\nxxxxxlast\n"
    assert (outcome.ok, outcome.truncated, outcome.stdout) == (True, True, expected)
    assert log.read_bytes() == b"short\n" + expected


def test_the_caller_can_end_a_command_early(start, tmp_path):
    box = start(workspace=tmp_path)
    assert box.run("sleep 0.1", stop_when=lambda: False).ok
    outcome = box.run("touch begun; sleep 5; touch ended", stop_when=(tmp_path / "begun").exists)
    assert outcome.timed_out
    assert not (tmp_path / "ended").exists()


def test_endless_output_ends_at_the_time_limit(start):
    outcome = start().run("yes", seconds=0.3)
    assert outcome.timed_out
    assert len(outcome.stdout) < Limits().output_bytes + 100


@on_backends(*CONFINING)
def test_only_what_is_mounted_can_be_seen(start, tmp_path):
    for name in ("tools/sealed/fix", "tools/answer", "tools/open", "outside", "out/old"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"<{name}>")
    box = start(
        mounts=[Mount(tmp_path / "tools", "/opt/t"), Mount(tmp_path / "out", "/out", True)],
        hidden=[
            tmp_path / "tools/sealed",
            tmp_path / "tools/sealed/fix",
            tmp_path / "tools/answer",
        ],
    )
    with socket.create_server(("127.0.0.1", 0)) as server:
        outcome = box.run(
            f"""cat /opt/t/open /opt/t/answer /opt/t/sealed/fix {tmp_path}/outside
            touch /opt/t/new /out/new
            umount /opt/t/sealed; cat /opt/t/sealed/fix
            bash -c 'echo >/dev/tcp/127.0.0.1/{server.getsockname()[1]}' && echo connected"""
        )
    assert outcome.stdout == b"<tools/open>"
    assert (tmp_path / "out/new").exists()
    assert not (tmp_path / "tools/new").exists()


@on_backends(*CONFINING)
def test_limits_hold_exactly_where_they_are_said_to(start):
    box = start(limits=Limits(memory_mb=150, processes=30))
    assert "memory_mb" in box.enforced
    fill = "python3 -c 'print(len(b\"x\" * (%d << 20)) >> 20)'"
    assert box.run(f"{fill % 20}; {fill % 400}").stdout == b"20\n"
    forks = box.run("for i in $(seq 60); do sleep 9 >/dev/null 2>&1 & done; echo all")
    assert (forks.stdout != b"all\n") == ("processes" in box.enforced)


@on_backends("bubblewrap", "none", "docker")
def test_a_unix_socket_answers_on_loopback(start):
    with echo_socket() as path:
        box = start(socket=path)
        ask = f"exec 3<>/dev/tcp/127.0.0.1/{box.port}; head -n 1 >&3; cat <&3"
        for line in (b"hello\n", b"long" * 200_000 + b"\n"):
            assert box.run(["bash", "-c", ask], stdin=line).stdout == line.upper()


@on_backends(*ALL)
def test_files_are_copied_in_and_out(start, backend, tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    (tmp_path / "in/deep/run.sh").write_text("#!/bin/sh\necho 1 >$0.out; ln -s /etc/passwd $0.link")
    (tmp_path / "in/deep/run.sh").chmod(0o755)
    os.utime(tmp_path / "in/deep/run.sh", (1e9, 1e9))
    box = start()
    folder = "tests" if backend == "none" else "/tests"
    box.copy_in(tmp_path / "in", folder)
    assert box.run([f"{folder}/deep/run.sh"]).ok
    box.copy_out(folder, tmp_path / "back")
    assert (tmp_path / "back/deep/run.sh.out").read_text() == "1\n"
    assert str((tmp_path / "back/deep/run.sh.link").readlink()) == "/etc/passwd"
    assert (tmp_path / "back/deep/run.sh").stat().st_mtime == 1e9
    with pytest.raises(FileNotFoundError):
        box.copy_out(f"{folder}/reward.txt", tmp_path / "reward")


@on_backends("bubblewrap", "none")
def test_copies_follow_no_planted_link(start, tmp_path):
    (tmp_path / "secret").write_text("secret")
    (tmp_path / "new").write_text("new")
    box = start()
    box.run(f"ln -s {tmp_path} door; ln -s {tmp_path}/secret file")
    with pytest.raises(FileNotFoundError):
        box.copy_out("door/secret", tmp_path / "stolen")
    with pytest.raises(FileNotFoundError):
        box.copy_in(tmp_path / "new", "door/secret")
    box.copy_in(tmp_path / "new", "file")
    assert box.run("cat file").stdout == b"new"
    assert (tmp_path / "secret").read_text() == "secret"


@pytest.mark.parametrize("name", ["bubblewrap", "podman", "docker"])
def test_a_missing_program_is_unavailable_and_nothing_stands_in(name, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match="apt install") as raised:
        check_backend(name)
    assert raised.value.reason == "sandbox_missing"


def test_requests_that_cannot_be_met_are_refused(tmp_path):
    with pytest.raises(InputError, match='did you mean "podman"'):
        open_sandbox("podmann", Spec())
    with pytest.raises(InputError, match="cannot use images"):
        open_sandbox("none", Spec(image="debian"))
    for mount in (Mount(tmp_path / "absent"), Mount(tmp_path, "/elsewhere")):
        with pytest.raises(Unavailable) as raised:
            open_sandbox("none", Spec(mounts=[mount]))
        assert raised.value.reason == "mount_missing"
