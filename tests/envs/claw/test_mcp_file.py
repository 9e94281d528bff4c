"""The `mcpServers` file, as people and other clients save it."""

import json

import pytest
from hypothesis import given, settings

import orchard_gym as og
from orchard_gym.envs.claw.mounts.settings import read_settings
from tests import fuzzing

GIT = {"command": "git-server", "args": ["--repo", "/srv/é"], "read_only": ["log"]}
WIKI = {"url": "http://127.0.0.1:8000/mcp"}
SERVERS = {"mcpServers": {"Git": GIT, "Wiki": WIKI}}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("servers") / "mcp.json"


@settings(max_examples=30)
@given(fuzzing.resaved(json.dumps(SERVERS, indent=2, ensure_ascii=False)))
def test_it_is_the_same_however_it_is_saved(file, data):
    file.write_bytes(data)
    assert read_settings(file) == read_settings(SERVERS)


def test_what_other_clients_add_is_understood(file):
    git = GIT | {"args": json.dumps(GIT["args"]), "disabled": False, "autoApprove": [], "env": None}
    servers = {"Git": git, "Wiki": WIKI | {"description": "Ours"}, "Old one": WIKI | {"disabled": True}}
    file.write_text(json.dumps({"theme": "dark", "mcpServers": servers}))
    assert read_settings(file) == read_settings(SERVERS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"Git": {"command": "a"}, "Git": {"command": "b"}}', ", line 1: not readable: the key 'Git' is"),
        ('{"Git": {"command": "a", "envFile": ".env"}}', ": Git: envFile: Extra inputs"),
        ('{"Git": {"command": "a", "disabled": "true"}}', ": Git: disabled: it must be true or false"),
        ('{"Git": {"command": "a",\n"env": {"KEY": s3cret}}}', ", line 2, column 16: not valid JSON"),
        ('[{"command": "a"}]', " must map names to servers."),
    ],
)
def test_an_error_names_the_file_and_no_key(file, text, message):
    file.write_text(text)
    with pytest.raises(og.InputError) as caught:
        read_settings(file)
    assert str(caught.value).startswith(f"mcp_servers: {file}{message}") and "s3cret" not in str(caught.value)


@given(fuzzing.mutated(SERVERS))
def test_a_changed_file_is_read_or_named(file, content):
    file.write_text(json.dumps(content))
    try:
        assert all(bool(each.command) != bool(each.url) for each in read_settings(file).values())
    except og.InputError as error:
        assert str(error).startswith(f"mcp_servers: {file}")


@pytest.mark.parametrize("key", ["servers", "mcpservers", "mcp_servers"])
def test_other_clients_keys_hold_the_servers_or_name_one(key):
    assert read_settings({key: SERVERS["mcpServers"], "inputs": []}) == read_settings(SERVERS)
    assert read_settings({key: GIT})[key].command == "git-server"


def expanded(file, **entry):
    file.write_text(json.dumps({"Git": GIT | entry}))
    return read_settings(file)["Git"].expanded("Git")


def test_other_clients_variables_are_expanded_and_hidden(file, monkeypatch):
    monkeypatch.setenv("SET", "from-outside")
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.setenv("HOME", "/home/ada")
    monkeypatch.delenv("UNSET", raising=False)
    args = ["${env:SET}", "${SET:-x}", "${UNSET:-the-default}", "${EMPTY:-x}", "a${UNSET:-}", "${EMPTY}"]
    server, secrets = expanded(file, args=args, cwd="~/${UNSET:-w}", command="~/git")
    assert server.args == ["from-outside", "from-outside", "the-default", "x", "a", ""]
    assert (server.cwd, server.command) == ("/home/ada/w", "/home/ada/git")
    assert secrets.hidden_in("from-outside the-default") == "[hidden] [hidden]"


@pytest.mark.parametrize("text", ["${env:UNSET}", "${input:api-key}", "${UNSET:-${HOME}}"])
def test_a_variable_without_a_value_is_an_error(file, monkeypatch, text):
    monkeypatch.delenv("UNSET", raising=False)
    with pytest.raises(og.InputError, match=r"needs the variable UNSET|cannot be expanded"):
        expanded(file, env={"A": text})


def test_a_default_is_kept_out_of_traces():
    assert read_settings({"Git": GIT | {"env": {"KEY": "${env:KEY}"}}})
    with pytest.raises(og.InputError, match="traces would store the value of KEY"):
        read_settings({"Git": GIT | {"env": {"KEY": "${KEY:-s3cret}"}}})
