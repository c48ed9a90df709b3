import pytest

from hub.cli import main
from hub.deploy import push as pushing
from tests.stand_in.repositories import RUNNABLE
from tests.stand_in.spaces import Account, Space

TOKEN = "hf_token_of_ada"


@pytest.fixture
def push(stand_in, monkeypatch, capsys):
    stand_in.models.publish("acme/8b", RUNNABLE)
    stand_in.spaces.accounts[TOKEN] = Account("ada")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setattr(pushing, "POLL_SECONDS", 0)

    def run(*flags, status=0):
        assert main(["space", "push", *flags, "-m", "acme/8b"]) == status
        return capsys.readouterr()

    return run


def test_a_space_is_created_and_then_updated(push, stand_in, monkeypatch):
    monkeypatch.setenv("LENSHUB_AUTH", "ada:lovelace1815")
    out, err = push("demo", "--hardware", "l4x1", "--secret", "LENSHUB_AUTH", "--variable", "LENSHUB_TITLE=a=b")
    space = stand_in.spaces.spaces["ada/demo"]
    assert out == f"{stand_in.url}/spaces/ada/demo\n"
    assert err.splitlines() == ["Creating ada/demo on l4x1", "Building", "Starting"]
    assert (space.secrets, space.variables) == ({"LENSHUB_AUTH": "ada:lovelace1815"}, {"LENSHUB_TITLE": "a=b"})
    assert {"app.py", "requirements.txt", "README.md", "hub/cli/space.py"} < space.files.keys()
    assert not [name for name, data in space.files.items() if b"lovelace1815" in data or TOKEN.encode() in data]
    paths = [call.path for call in stand_in.calls]
    assert paths.index("/api/spaces/ada/demo/secrets") < paths.index("/api/spaces/ada/demo/commit/main")

    space.files |= {"hub/old.py": b"", "NOTES.md": b"mine"}
    push("ada/demo", "--title", "Second", "--private")
    assert (space.hardware, space.private, space.commits) == ("l4x1", True, 2)
    assert b"Second" in space.files["demo.toml"]
    assert "hub/old.py" not in space.files and "NOTES.md" in space.files
    push("demo", "--hardware", "zerogpu")
    assert space.hardware == "zero-a10g"


@pytest.mark.parametrize(("stage", "kind"), [("BUILD_ERROR", "build"), ("RUNTIME_ERROR", "run")])
def test_a_failing_update_prints_its_log_without_secrets(push, stand_in, stage, kind):
    stand_in.spaces.spaces["ada/demo"] = Space("zero-a10g", stages=["RUNNING"])
    stand_in.spaces.build = ["BUILDING", stage]
    stand_in.spaces.logs[kind] = ["Starting with opensesame\n", "\x1b[31mIt broke here\n"]
    out, err = push("demo", "--secret", "LENSHUB_API_KEY=opensesame", status=1)
    assert "Starting with ***\n[31mIt broke here\nlenshub: The Space failed to" in err
    assert out == ""


def test_a_card_that_the_hub_rejects_is_explained_and_can_be_pushed_again(push, stand_in):
    stand_in.spaces.card_error = "title is too long"
    assert "title is too long" in push("demo", status=1).err
    stand_in.spaces.card_error = ""
    assert "Updating ada/demo" in push("demo").err


def test_a_missing_or_bad_login(push, stand_in, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_revoked")
    assert "did not accept your token" in push("demo", status=1).err
    monkeypatch.delenv("HF_TOKEN")
    assert "You are not logged in" in push("demo", status=1).err
    assert stand_in.spaces.spaces == {}


def test_a_free_account_is_pointed_to_zerogpu(push, stand_in):
    stand_in.spaces.accounts[TOKEN] = Account("ada", paying=False)
    assert (
        "plan does not cover this Space on l4x1. Use --hardware zerogpu"
        in push("demo", "--hardware=l4x1", status=1).err
    )
    push("demo")
    assert stand_in.spaces.spaces["ada/demo"].hardware == "zero-a10g"


@pytest.mark.parametrize(
    ("flags", "sentence"),
    [
        (["taken"], "taken by a Space that lenshub did not make"),
        (["grace/demo"], "may not write to grace/demo"),
        (["my demo"], "cannot name a Space"),
        (["demo", "--variable", "LENSHUB_AUTH=a:b"], "Give LENSHUB_AUTH with --secret"),
        (["demo", "--variable", f"NOTE=is {TOKEN}"], "Give NOTE with --secret"),
    ],
)
def test_a_refusal_changes_nothing(push, stand_in, flags, sentence):
    stand_in.spaces.spaces["ada/taken"] = Space(files={"app.py": b"mine"})
    assert sentence in push(*flags, status=1).err
    assert stand_in.spaces.spaces == {"ada/taken": Space(files={"app.py": b"mine"})}
