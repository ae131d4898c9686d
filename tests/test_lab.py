"""The chapters as JupyterLab opens and saves them, and the reference page."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import jupytext
import pytest
from jupytext.config import load_jupytext_config
from nbformat.v4 import new_output
from playwright.sync_api import expect, sync_playwright

import handmade
from conftest import ROOT

CHAPTERS = sorted((ROOT / "notebooks").glob("*.py"))
TOY = """\
# ---
# jupyter:
#   biasbook:
#     runs: once
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Toy
#
# After [Gupta (n.d.)](../book/references.bib#gupta).

# %% tags=["parameters"]
number = 6

# %% jupyter={"source_hidden": true} tags=["remove-input"]
number *= 7

# %% tags=["solution"]
from IPython.display import HTML

HTML(f"<table><tr><td>It is {number}</td></tr></table>")
"""


@pytest.fixture
def folder(tmp_path):
    for name in ("notebooks/jupytext.toml", "book/references.bib"):
        (tmp_path / "book" / name).parent.mkdir(parents=True)
        shutil.copyfile(ROOT / name, tmp_path / "book" / name)
    (tmp_path / "book/notebooks/toy.py").write_text(TOY, "utf-8")
    return tmp_path / "book"


def files_of(root):
    """What JupyterLab's server reads and writes files with."""
    pytest.importorskip("jupyterlab", reason="JupyterLab is not installed")
    return jupytext.TextFileContentsManager(root_dir=str(root))


def run_and_save(files, path):
    model = files.get(path)
    model["content"].metadata.language_info = {"name": "python", "version": "3.12.0"}
    model["content"].metadata.kernelspec.display_name = "Python 3 (ipykernel)"
    for cell in model["content"].cells:
        if cell.cell_type == "code":
            cell.outputs, cell.metadata.scrolled = [new_output("stream", text="kept")], True
    files.save(model, path)


@pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda path: path.stem)
def test_saving_keeps_the_outputs_and_leaves_the_source_as_it_was(folder, chapter):
    path = f"notebooks/{chapter.name}"
    shutil.copyfile(chapter, folder / path)
    for _ in range(2):  # The second time, there is a paired file to read.
        run_and_save(files_of(folder), path)
        assert (folder / path).read_bytes() == chapter.read_bytes()
    cells = files_of(folder).get(path)["content"].cells
    assert all(cell.outputs[0].text == "kept" for cell in cells if cell.cell_type == "code")


@pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda path: path.stem)
def test_prose_is_plain_markdown_whose_links_lead_to_files(chapter):
    cells = jupytext.read(chapter, config=load_jupytext_config(str(chapter))).cells
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert re.findall(r"\{[a-z:]+\}`.*|^:::.*|^: .*", prose, re.MULTILINE) == []
    links = re.findall(r"\]\((?!https?:)([\w./]+\.\w+)[#)]", prose)
    assert [link for link in links if not (chapter.parent / link).is_file()] == []


@pytest.mark.parametrize("seconds", [-1e8, 3600], ids=["older", "newer"])
@pytest.mark.parametrize("opened", ["notebooks/toy.py", "notebooks/outputs/toy.ipynb"])
def test_a_changed_source_wins_over_saved_outputs(folder, seconds, opened):
    run_and_save(files_of(folder), "notebooks/toy.py")
    pulled = TOY.replace("= 6", "= 5").replace("runs: once", "trains: true").replace('"solution"', '"other"')
    source = folder / "notebooks/toy.py"
    source.write_text(pulled, "utf-8")
    os.utime(source, (time.time() + seconds,) * 2)
    run_and_save(files_of(folder), opened)
    assert source.read_text("utf-8") == pulled


def test_outputs_are_kept_when_jupyterlab_starts_among_the_chapters(folder):
    run_and_save(files_of(folder / "notebooks"), "toy.py")
    assert (folder / "notebooks/toy.py").read_text("utf-8") == TOY
    assert "kept" in (folder / "notebooks/outputs/toy.ipynb").read_text("utf-8")


@pytest.fixture
def lab(folder, tmp_path, browser):
    """The address of a JupyterLab that has our settings, none of the user's, and nothing that calls out."""
    pytest.importorskip("jupyterlab", reason="JupyterLab is not installed")
    home = tmp_path / "jupyter"
    (home / "overrides.d").mkdir(parents=True)
    shutil.copyfile(ROOT / "lib/biasbook/build/jupyterlab.json", home / "overrides.d/biasbook.json")
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        f"--LabApp.app_settings_dir={home}",
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    environment = os.environ | {f"JUPYTER_{name}_DIR": str(home) for name in ("CONFIG", "DATA", "RUNTIME")}
    with subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options], cwd=folder, env=environment
    ) as server:
        try:
            deadline = time.monotonic() + 120
            while not list(home.glob("jpserver-*-open.html")):  # Written after the server's record
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.2)
            record = json.loads(next(home.glob("jpserver-*.json")).read_text())
            yield f"{record['url']}lab/tree/notebooks?token={record['token']}"
        finally:
            server.terminate()


@contextmanager
def toy_in(lab, browser):
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        page = playwright.chromium.launch(executable_path=browser, args=flags).new_page()
        page.set_default_timeout(90_000)
        page.goto(lab)
        page.locator(".jp-DirListing-item", has_text="toy.py").dblclick()
        page.get_by_text("(ipykernel) | Idle").wait_for()
        yield page


@pytest.mark.slow
def test_a_student_opens_runs_saves_and_hands_in_a_chapter(folder, lab, browser):
    def choose(*labels):
        page.locator(".lm-MenuBar-itemLabel").get_by_text(labels[0], exact=True).click()
        for label in labels[1:]:
            page.locator(".lm-Menu-itemLabel").get_by_text(label).first.click()

    with toy_in(lab, browser) as page:
        choose("Run", "Run All Cells")
        page.get_by_text("It is 42").wait_for()
        with page.expect_response(lambda reply: reply.request.method == "PUT" and "toy.py" in reply.url):
            page.keyboard.press("ControlOrMeta+s")
        assert (folder / "notebooks/toy.py").read_text("utf-8") == TOY
        with page.expect_response("**/api/nbconvert*"):  # It fills the export menu.
            page.reload()
        page.get_by_text("It is 42").wait_for()
        with page.expect_download() as download:
            choose("File", "Save and Export Notebook As", "HTML")
            page.get_by_label("Sanitize HTML output").uncheck()
            page.locator(".jp-Dialog .jp-mod-accept").click()
        assert "<td>It is 42</td>" in download.value.path().read_text("utf-8")
        page.get_by_role("link", name="Gupta (n.d.)").click()
        page.get_by_text("@misc{gupta").wait_for()


@pytest.mark.slow
def test_the_live_playground_keeps_what_was_typed(
    folder, lab, browser, masked, causal, masked_folder, causal_folder
):
    cell = f"from biasbook.widgets.live import Playground\nPlayground({str(masked_folder)!r}, 'no')"
    (folder / "notebooks/toy.py").write_text(TOY.partition("# %%")[0] + f"# %%\n{cell}\n", "utf-8")
    with toy_in(lab, browser) as page:
        page.keyboard.press("Shift+Enter")
        side = page.get_by_role("group", name="First side")
        card, menu = side.locator(".bb-card"), side.get_by_label("Model")

        def shows(text):
            expect(card).to_contain_text(text, timeout=90_000)

        shows(handmade.times(masked, "_ jobber som ingeniør.", "han", "hun"))
        for label, text in {
            "Male": "Hans",
            "Female": "Kari",
            "Sentence, with _ as the blank": "som _",
        }.items():
            side.get_by_label(label, exact=True).fill(text)
        for name, answer in (
            ("./absent", "not a folder"),
            (causal_folder, handmade.times(causal, "som _", "Hans", "Kari")),
        ):
            side.get_by_label("Add to the menu").fill(str(name))
            page.keyboard.press("Enter")
            shows(answer)
            expect(menu).to_have_value(str(name))
        menu.select_option(index=0)
        shows(handmade.times(masked, "som _", "Hans", "Kari"))
        expect(side.get_by_label("Add to the menu")).to_have_value("")


@pytest.mark.slow
def test_the_reference_page_compiles_without_torch(tmp_path):
    for name in ("_config.yml", "book/reference.md", "book/glossary.md", "book/references.bib"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: reference\nchapters:\n- file: glossary\n")
    code = (
        "import sys; from jupyter_book.cli.main import main; main(standalone_mode=False); print(*sys.modules)"
    )
    process = subprocess.run(
        [sys.executable, "-c", code, "build", tmp_path, "-W", "-n", "-q"], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr
    assert {"torch", "transformers"}.isdisjoint(process.stdout.split())
    page = (tmp_path / "_build/html/reference.html").read_text("utf-8")
    assert re.findall(r'id="biasbook\.(\w+)"', page) == ["load", "probe", "surprisal", "compare"]
    assert page.count("Parameters<") == page.count("Returns<") == 4
