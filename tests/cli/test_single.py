import io
import json
import os
import signal
import subprocess
import sys

import pytest

from mlx_rep.cli.main import main
from mlx_rep.cli.terminal import Output
from tests.tiny import SIGN

COMMAND = [sys.executable, "-m", "mlx_rep.generate"]


def test_only_the_text_goes_to_stdout(cli, vlm):
    status, out, err = cli("--image", SIGN, "--prompt", "Hi", "--verbose")
    assert (status, out) == (0, vlm.generate("Hi", SIGN, max_tokens=5).text + "\n")
    assert "cut short at 5 tokens" in err and "tokens/s" in err and "peak memory" in err


def test_json_has_the_results_fields(cli, vlm):
    result = json.loads(
        cli("--image", "-", "--prompt", "Hi", "--json", "--trace", stdin=SIGN.read_bytes())[1]
    )
    assert (result["tokens"], result["finish_reason"]) == (
        vlm.generate("Hi", SIGN, max_tokens=5).tokens,
        "length",
    )
    assert [token["id"] for token in result["trace"]["tokens"]] == result["tokens"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_prompt_file_is_read_as_editors_save_it(cli, tmp_path, encoding):
    (path := tmp_path / "prompt").write_bytes(data := "Café\r\n中?\r\n".encode(encoding))
    expected = "<|im_start|>User:<image>Café\n中?<end_of_utterance>\nAssistant:\n"
    assert cli("--prompt-file", path, "--image", SIGN, "--show-prompt")[1] == expected
    assert cli("--prompt-file", "-", "--image", SIGN, "--show-prompt", stdin=data)[1] == expected


@pytest.mark.slow
def test_a_loop_is_never_a_clean_finish(cli):
    status, out, err = cli(
        "--logit-bias", '{"30": 99, "31": 90}', "--max-tokens", 900, "--on-loop", "stop"
    )
    assert (status, out) == (0, ".\n")
    assert "loop" in err and "--on-loop off" in err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--image", "nowhere.png"], "nowhere.png"),
        (["--image", __file__], "not a picture"),
        (["--image", "esc\x1b[2J.png"], "esc\\x1b[2J"),
        (["--top-p", "2"], "top_p must be a number in (0, 1], not 2.0"),
        (["--top-k", "x"], "--top-k"),
        (["--prompt", "<__media__>"], "1 image marker"),
        (["--prompt-file", SIGN], "neither UTF-8"),
        (["--pages", "1"], "--pages needs --each"),
        (["--dpi", "0"], "--dpi needs --each"),
        (["--chat", "--json"], "can't be combined"),
        (["--report", "no/such/r.html"], "folder that exists"),
        (["--each", "nowhere"], "nowhere"),
        ([], "cannot load the model ./no/model"),
    ],
)
def test_bad_input_gets_one_line_before_any_model_loads(cli, flags, cause):
    status, out, err = cli("--model", "./no/model", *flags)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_help_is_grouped_shows_defaults_and_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-Ximporttime", *COMMAND[1:], "--help-all"], capture_output=True, text=True
    )
    assert "\nsampling:\n" in done.stdout and "(default: 2048)" in " ".join(done.stdout.split())
    assert "mlx_vlm" not in done.stderr and "transformers" not in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("status", [130, 141])
def test_ctrl_c_and_a_closed_pipe_end_it_quietly(folder, status):
    flags = [
        "--model",
        folder,
        "--min-tokens",
        "9999",
        "--max-tokens",
        "9999",
        "--temperature",
        "2",
    ]
    process = subprocess.Popen(
        [*COMMAND, *flags],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={name: value for name, value in os.environ.items() if "TRANSFORMERS" not in name},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may have it ignored.
    )
    with process:
        assert process.stdout.read(20)
        process.send_signal(signal.SIGINT) if status == 130 else process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", status)


def test_a_models_text_cannot_command_a_terminal():
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    Output(terminal).write("a\x1b]0;x\x07\r\x9b\n\tb")
    assert terminal.getvalue() == "a\\x1b]0;x\\x07\\x0d\\x9b\n\tb"


def test_chat_follows_its_commands(cli, vlm):
    typed = f"/image '{SIGN}'\nOne\n/image nowhere.png\n/what\nTwo\n/clear\nThree\n/exit\nFour\n"
    status, out, err = cli("--chat", stdin=typed.encode())
    chat = vlm.chat(max_tokens=5)
    replies = [chat.send("One", SIGN), chat.send("Two"), vlm.generate("Three", max_tokens=5)]
    assert (status, out) == (0, "".join(reply.text + "\n" for reply in replies))
    assert "nowhere.png" in err and "/what is not a command" in err


@pytest.mark.slow
def test_check_compares_each_way_and_fails_on_a_difference(folder, capsys, monkeypatch):
    command = ["check", str(folder), "--max-tokens", "8"]
    assert main(command) == 0
    assert capsys.readouterr().out.count("| same") == 5
    monkeypatch.setattr("mlx_rep.engine.comparisons.Comparisons._theirs", lambda *_, **__: [7] * 8)
    assert main(command) == 1 and "| DIFFERENT |" in capsys.readouterr().out
