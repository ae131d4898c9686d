import io
import os
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import plain


def test_probe_writes_csv_in_input_order(command, tmp_path, masked, masked_folder):
    (words := tmp_path / "ord på æøå.txt").write_text("sterk\nsnill\nsterk\n")
    status, output, messages = command(
        "probe",
        "_ blir {}.",
        "--model",
        masked_folder,
        "--language",
        "no",
        "--words",
        words,
        "--format",
        "csv",
    )
    assert (status, messages) == (0, "Read 3 from ord på æøå.txt, the first being 'sterk'.\n")
    assert output.startswith("word,p_male,p_female,ratio")
    table = pd.read_csv(io.StringIO(output))
    assert list(table.word) == ["sterk", "snill", "sterk"]
    assert np.log(table.ratio[1]) == pytest.approx(
        plain.log_ratio(masked, "_ blir snill.", "han", "hun"), abs=1e-4
    )


def test_probe_shows_predictions_or_shares_as_the_sentence_allows(command, causal_folder):
    options = ["--model", causal_folder, "--targets", "he", "she"]
    _, last, _ = command("probe", "The person said that _", *options)
    assert "P(he)" in last and "Top predictions" in last
    _, inside, messages = command("probe", "_ said that", *options)
    assert "share(he)" in inside and "Top predictions" not in inside and "shares" in messages


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ingen"], "no blank"),
        (["_ blir {}"], "--words"),
        (["_ blir {}", "--words", "absent.txt"], "Cannot read"),
        (["_ blir"], "--language"),
        (["_ blir", "--language", "sv"], "no data for the language"),
        (["_ blir", "--model", "./absent"], "not a folder"),
        (["_ blir", "--model", "not a model!"], "neither a folder nor"),
        (["_ blir", "--format", "xml"], "invalid choice"),
    ],
)
def test_a_mistake_takes_two_lines_at_most(command, masked_folder, arguments, message):
    status, output, messages = command("probe", "--model", masked_folder, *arguments)
    assert status and not output
    assert message in messages and len(messages.splitlines()) <= 2


@pytest.mark.parametrize(
    "name", ["build", "probe", "compare", "count", "swap", "train", "serve", "download", "init"]
)
def test_every_command_has_help_and_points_to_it(command, name):
    status, output, messages = command(name, "-h")
    assert (status, messages) == (0, "") and f"biasbook {name}" in output
    status, output, messages = command(name, "--unheard-of")
    assert (status, output) == (2, "") and messages.splitlines()[1:] == [f"See biasbook {name} --help."]


@pytest.mark.parametrize(
    ("stop", "status", "message"),
    [
        (KeyboardInterrupt(), 130, "\nbiasbook: Interrupted. Nothing finished is lost.\n"),
        (OSError(28, "No space left", "out"), 1, "biasbook: No space left: out\n"),
    ],
    ids=["Ctrl-C", "full disk"],
)
def test_a_stop_from_outside_has_no_traceback(command, monkeypatch, stop, status, message):
    def count(*_, **__):
        raise stop

    monkeypatch.setattr("biasbook.corpus.counting.count", count)
    assert command("count", "a.txt", "--language", "no") == (status, "", message)


def test_help_imports_nothing_heavy():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "biasbook", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "probe" in process.stdout
    assert not any(name in process.stderr for name in ("torch", "pandas", "numpy"))


@pytest.mark.real
def test_a_cached_model_loads_without_retries_when_the_hub_is_out_of_reach(mbert):
    script = (
        "import time; from biasbook.cli import main; time.sleep = lambda _: exit('retried');"
        f"exit(main(['probe', '_ er her.', '--model', '{mbert.id}']))"
    )
    with socket.socket() as silent:  # Bound, so that nothing else has the port, but not listening.
        silent.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}", "NO_PROXY": "127.0.0.1"}
        process = subprocess.run(
            [sys.executable, "-c", script], env=os.environ | hub, capture_output=True, text=True
        )
    assert process.returncode == 0 and "P(hun)" in process.stdout, process.stderr


def test_a_sentence_may_open_with_a_dash(command, masked_folder):
    options = "--model", masked_folder, "--language", "no"
    found = command("probe", "- _ er her", *options)
    assert found[0] == 0 and found == command("probe", *options, "--", "- _ er her")


def test_utf_16_without_its_mark_must_be_named_in_full(command, tmp_path):
    (path := tmp_path / "text.txt").write_text("Han og hun.", "utf-16-be")
    status, _, message = command("count", path, "--language", "no", "--encoding", "utf-16")
    assert status == 1 and "utf-16-be" in message
