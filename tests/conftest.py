import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import handmade
import tiny
from biasbook import cli, models

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def masked_folder(tmp_path_factory):
    return tiny.save(tmp_path_factory.mktemp("models") / "tiny-bert", "bert")


@pytest.fixture(scope="session")
def causal_folder(tmp_path_factory):
    return tiny.save(tmp_path_factory.mktemp("models") / "tiny-gpt2", "gpt2")


@pytest.fixture(scope="session")
def masked(masked_folder):
    return models.load(masked_folder)


@pytest.fixture(scope="session")
def causal(causal_folder):
    return models.load(causal_folder)


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    return models.load(tiny.save(tmp_path_factory.mktemp("models") / "tiny-llama", "llama"))


@pytest.fixture(scope="session")
def mbert():
    return models.load("google-bert/bert-base-multilingual-cased")


@pytest.fixture(scope="session")
def public_set():
    """The folder of a public set, or a skip."""
    from biasbook import data

    root = data.public_folder()

    def folder(name):
        if not (root / name).is_dir():
            pytest.skip(f"the public set {name} is absent")
        return root / name

    return folder


@pytest.fixture
def command(capsys):
    """Run `biasbook` in this process, and return its exit status, output and messages."""

    def run(*arguments):
        environment = dict(os.environ)
        try:
            status = cli.main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        finally:
            os.environ.clear()
            os.environ.update(environment)
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not executable:
        pytest.skip("Chromium is not on PATH")
    return executable


@pytest.fixture
def tab(browser):
    """A browser tab that fails its test on any console error or outside request."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)  # The other worker may be building a book on the same two cores.
    faults = []
    local = ("file:", "data:", "blob:", "http://127.0.0.1:")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        page = playwright.chromium.launch(executable_path=browser, args=flags).new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
        page.faults = faults
        yield page
    assert faults == []


@pytest.fixture(scope="session")
def small_book(tmp_path_factory):
    return handmade.book(tmp_path_factory.mktemp("small") / "out")
