"""The build's rules, on a toy book whose chapters load no model and log each execution."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

import tiny
from biasbook.build import digests, jobs
from biasbook.errors import ModelError
from biasbook.plumbing import folders
from conftest import ROOT

pytestmark = pytest.mark.slow

CHAPTER = """# ---
# jupyter:
#   biasbook: {metadata}
#   kernelspec: {{display_name: Python 3, language: python, name: python3}}
# ---

# %% [markdown]
# # The {name} chapter
#
# Opening prose.

# %% tags=["parameters"]
{parameters}

# %% [markdown]
# Later prose.

# %%
import sys, time
from pathlib import Path
from biasbook import data
from biasbook.plumbing import record

with open("executed.log", "a") as log:
    print("{name}", {who}, file=log)
print("noise".upper(), file=sys.stderr)
{code}
(record.run_folder() / "table.csv").write_text(str(value))
print("value", value)
"""
PER_MODEL = """
while Path("hold").exists() and "b" in Path(model_id).name:
    time.sleep(0.1)
value = 12 // size + int(data.bundled(f"{language}/number.txt").read_text())
"""
SUMMARY = (
    """value = [Path(r["folder"], "table.csv").read_text() if r["folder"] else "absent" for r in results]"""
)


@dataclass
class Book:
    root: Path
    command: object

    def build(self, *arguments, status=0):
        """Build, and return what was executed."""
        (self.root / "executed.log").write_text("")
        got, _, self.messages = self.command("build", *arguments)
        assert got == status, self.messages
        return (self.root / "executed.log").read_text().splitlines()

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))

    def page(self, pattern):
        (path,) = (self.root / "_build/html").glob(pattern)
        return path.read_text("utf-8")

    def models(self):
        manifest = json.loads((self.root / "_build/biasbook.json").read_text())
        return [(Path(entry["id"]).name, entry["language"]) for entry in manifest["models"]]


@pytest.fixture
def book(tmp_path, monkeypatch, command, masked_folder, causal_folder):
    root = tmp_path / "bok på æøå"
    for name in ("data/no", "data/en", "book", "notebooks"):
        (root / name).mkdir(parents=True)
    for name in (
        "_config.yml",
        "book/references.bib",
        "data/models.csv",
        "data/no/language.toml",
        "data/en/language.toml",
    ):
        shutil.copyfile(ROOT / name, root / name)
    for language in ("no", "en"):
        (root / "data" / language / "number.txt").write_text("100")
    (root / "book/index.md").write_text("# Toy\n")
    (root / "_toc.yml").write_text(
        "format: jb-book\nroot: book/index\nchapters:\n- file: notebooks/total\n- file: notebooks/each\n"
    )
    each = {
        "parameters": 'model_id = ""\nlanguage = ""\nsize = 1',
        "who": "Path(model_id).name",
        "code": PER_MODEL,
    }
    total = {"parameters": "results = []", "who": "'all'", "code": SUMMARY}
    (root / "notebooks/each.py").write_text(CHAPTER.format(name="each", metadata="{runs: per model}", **each))
    (root / "notebooks/total.py").write_text(
        CHAPTER.format(name="total", metadata="{runs: summary, reads: [each]}", **total)
    )
    shutil.copytree(masked_folder, root / "a")
    shutil.copytree(causal_folder, root / "b")
    monkeypatch.chdir(root)
    return Book(root, command)


@pytest.fixture
def no_html(monkeypatch):
    monkeypatch.setattr("biasbook.build.driver.compile_site", lambda *given: given[3].mkdir(exist_ok=True))


MBERT = "google-bert/bert-base-multilingual-cased"
A = ("--model", "a", "--language", "no")
B = ("--model", "b", "--language", "en")


def test_models_accumulate_and_keep_their_settings(book):
    assert book.build(*A, "-p", "size", "2") == ["each a", "total all"]
    assert book.build(*B) == ["each b", "total all"]
    assert book.build() == []
    assert "HTML is up to date" in book.messages
    assert "value 106" in book.page("each/a-*") and "value 112" in book.page("each/b-*")
    assert "size = 2" in book.page("each/a-*") and "no/number.txt" in book.page("each/a-*")
    assert "NOISE" not in book.page("each/a-*") and str(book.root.parent) not in book.page("each/a-*")
    assert "Opening prose" in book.page("each.html") and "Opening prose" not in book.page("each/a-*")
    menu = book.page("index.html")
    assert menu.index("The total chapter") < menu.index("The each chapter") < menu.index("(Norwegian)")

    (record,) = book.root.glob("_build/results/a-*/each/run.json")
    run = json.loads(record.read_text())
    assert run["parameters"] == {"size": 2} and run["model"]["revision"] and "torch" in run["packages"]

    assert book.build("--drop", "a") == ["total all"]
    assert book.models() == [("b", "en")]
    assert not list(book.root.glob("_build/html/each/a-*")) and record.exists()


def test_only_what_changed_is_executed(book, no_html, monkeypatch):
    book.build(*A)
    book.build(*B)
    book.edit("data/en/number.txt", "100", "200")
    assert book.build() == ["each b", "total all"]
    assert book.build("--model", "a", "-p", "size", "3") == ["each a", "total all"]

    weights = book.root / "a/model.safetensors"
    before = weights.stat()
    tiny.save(book.root / "a", "bert", seed=1)
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert book.build() == ["each a"]  # The summary's inputs came out the same.

    book.edit("notebooks/total.py", "absent", "missing")
    assert book.build() == ["total all"]
    next(book.root.glob("_build/results/b-*/each/table.csv")).unlink()
    assert book.build() == ["each b"]
    assert book.build("--fresh", "--chapter", "total") == ["total all"]
    monkeypatch.setattr(digests.Digests, "library", "another")
    assert book.build() == ["each a", "each b", "total all"]


def test_prose_is_updated_without_executing(book):
    book.build(*A)
    book.edit("notebooks/each.py", "Later prose.", "Better prose.\n\n# %% [markdown]\n# A new cell.")
    book.edit("book/index.md", "Toy", "Game")
    assert book.build() == []
    assert all(text in book.page("each/a-*") for text in ("Better prose", "A new cell", "value 112"))
    assert "Game" in book.page("index.html")

    book.edit("book/index.md", "Game", "Game\n\n{doc}`nowhere`")
    book.build(status=1)
    assert "unknown document: 'nowhere'" in book.messages and "nowhere" not in book.page("index.html")


def test_chapters_can_be_skipped_limited_or_unfit(book):
    assert book.build(*A, "--skip", "each") == ["total all"]
    assert "it was skipped" in book.page("each.html") and "value ['absent']" in book.page("total.html")
    assert book.build() == []
    book.edit("notebooks/each.py", "runs: per model", "runs: per model, models: [masked]")
    assert book.build("--model", "a", *B[:2], "--language", "no", "--chapter", "each") == [
        "each a",
        "total all",
    ]
    assert "needs a masked model" in book.page("each.html")


def test_a_failing_chapter_leaves_the_book_and_finished_work(book):
    book.build(*A)
    good = book.page("each/a-*")
    book.build("-p", "size", "0", status=1)
    assert all(
        text in book.messages for text in ("Chapter each on", str(book.root / "a"), "ZeroDivisionError")
    )
    assert "Traceback" not in book.messages and book.page("each/a-*") == good

    book.edit("data/no/number.txt", "100", "broken")
    assert book.build(*B, status=1) == ["each a", "each b"]
    assert not list(book.root.glob("_build/html/each/b-*"))
    book.edit("data/no/number.txt", "broken", "100")
    assert book.build() == ["total all"]
    assert "value 112" in book.page("each/b-*")


def test_the_listing_says_where_the_results_lie_also_after_a_failure(book, no_html):
    def listed():
        listing = json.loads((book.root / "_build/results/listing.json").read_text("utf-8"))
        return [(result["chapter"], result["language"], result["folder"]) for result in listing]

    book.build(*A)
    (folder,) = book.root.glob("_build/results/a-*")
    each, total = ("each", "no", f"results/{folder.name}/each"), ("total", "", "results/book/total")
    assert listed() == [each, total]
    book.build(*B, "-p", "size", "0", status=1)
    assert listed() == [each, ("each", "en", ""), total]
    (book.root / "_build/results/listing.json").unlink()
    assert book.build("--drop", "b") == ["total all"] and listed() == [each, total]


def test_a_listing_that_the_build_did_not_write_is_kept(book, no_html):
    (mine := book.root / "_build/results/listing.json").parent.mkdir(parents=True)
    mine.write_text("mine")
    book.build(*A, "--skip", "each", "--skip", "total", status=1)
    assert "in the way" in book.messages and mine.read_text() == "mine"


@pytest.mark.parametrize(
    "line", ["import biasbook.moved", "from biasbook import catalogue", "from biasbook.data import moved"]
)
def test_a_copy_from_an_older_biasbook_is_told_so_once(book, no_html, line):
    book.edit("notebooks/total.py", "import sys, time", line)
    book.build(*A, "--skip", "each", status=1)
    assert book.messages.count("older biasbook") == 1


def test_a_model_that_cannot_be_had_does_not_stop_the_others(book):
    assert book.build("--model", "./absent", *A, status=1) == ["each a", "total all"]
    assert "absent is not a folder" in book.messages and book.models() == [("a", "no")]
    shutil.rmtree(book.root / "a")
    assert book.build(*B, status=1) == ["each b", "total all"]
    assert "value 112" in book.page("each/a-*")
    book.build("--drop", "a")


@pytest.fixture
def served(book, monkeypatch):
    """Ids that a mock of the Hub serves, each as the tiny masked model."""
    ids = {MBERT, "openai-community/gpt2"}

    def folder_of(model_id, *_):
        if model_id not in ids:
            raise ModelError(f"Cannot load the model {model_id}.")
        return book.root / "a"

    monkeypatch.setattr("biasbook.data.hub.folder_of", folder_of)
    monkeypatch.setattr("biasbook.data.hub.download_weights", lambda *_: None)
    return ids


def with_training(book):
    """Add a slow chapter that trains, and that the summary reads."""
    text = (book.root / "notebooks/each.py").read_text().replace('"each"', '"slow"')
    (book.root / "notebooks/slow.py").write_text(
        text.replace("per model", "per model, slow: true, trains: true")
    )
    book.edit("_toc.yml", "- file: notebooks/total\n", "- file: notebooks/slow\n- file: notebooks/total\n")
    book.edit("notebooks/total.py", "[each]", "[each, slow]")


def test_a_default_model_whose_download_failed_is_tried_again(book, served, no_html, monkeypatch):
    def unreachable(*_):
        raise ModelError("The connection dropped.")

    with monkeypatch.context() as patch:
        patch.setattr("biasbook.data.hub.download_weights", unreachable)
        assert book.build(status=1) == ["total all"]
    assert book.build() == ["each bert-base-multilingual-cased", "each gpt2", "total all"]


def test_the_thesiss_models_join_when_the_hub_serves_them(book, served, no_html):
    with_training(book)
    ran = book.build()
    assert [line for line in ran if "slow" in line] == ["slow bert-base-multilingual-cased", "slow gpt2"]
    assert [line for line in book.messages.splitlines() if "NorBERT" in line or "norbert" in line] == [
        "Going on without NorBERT and NB-BERT, which the Hub did not serve. The book shows their published figures."
    ]
    book.build("--model", "ltg/norbert", status=1)

    served |= {"ltg/norbert", "NbAiLab/nb-bert-base"}
    assert book.build("--out", "new") == [
        *("each bert-base-multilingual-cased", "each gpt2", "total all"),
        *("each norbert", "each nb-bert-base", "total all"),
        *("slow gpt2", "slow nb-bert-base", "total all"),
    ]
    assert book.build("--out", "new", "--model", MBERT) == ["slow bert-base-multilingual-cased", "total all"]


def test_mbert_is_trained_where_nb_berts_weights_do_not_come(book, served, no_html, monkeypatch):
    def download(model_id, _):
        if "nb-bert" in model_id:
            raise ModelError("The connection dropped.")

    with_training(book)
    served.add("NbAiLab/nb-bert-base")
    monkeypatch.setattr("biasbook.data.hub.download_weights", download)
    assert "slow bert-base-multilingual-cased" in book.build()


def test_the_book_can_be_read_before_a_slow_chapter_starts(book):
    with_training(book)
    look = 'Path("seen.html").write_bytes(Path("_build/html/slow.html").read_bytes())\nvalue = 12'
    book.edit("notebooks/slow.py", "value = 12", look)
    assert book.build(*A) == ["each a", "total all", "slow a", "total all"]
    assert "still to come" in (book.root / "seen.html").read_text("utf-8")
    assert book.messages.index("You can start reading") < book.messages.index("slow on")
    assert "still to come" not in book.page("slow.html") and "['112', '112']" in book.page("total.html")
    assert book.build() == [] and book.build("--fresh").count("each a") == 1


def test_a_first_build_names_a_failure_on_its_page(book):
    book.edit("notebooks/each.py", "value = 12", "open(Path(model_id, '<b>absent'))\nvalue = 12")
    assert book.build(*A, status=1) == ["each a", "total all"]
    page = book.page("each.html")
    assert "it failed: FileNotFoundError" in page and "&lt;b&gt;absent" in page
    assert str(book.root) not in page and "['absent']" in book.page("total.html")


def test_data_edited_during_a_run_is_not_taken_as_read(book):
    edit = 'if value == 112: (Path("data/no/number.txt")).write_text("200")'
    book.edit("notebooks/each.py", "(record.run_folder()", f"{edit}\n(record.run_folder()")
    book.build(*A)
    assert book.build() == ["each a", "total all"]
    assert "value 212" in book.page("each/a-*")


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
def test_a_stopped_build_holds_the_lock_until_then_and_the_next_carries_on(book, interruption):
    (book.root / "hold").touch()
    (log := book.root / "executed.log").touch()
    process = subprocess.Popen(
        [sys.executable, "-m", "biasbook", "build", "--model", "a", *B],
        stderr=subprocess.PIPE,
        text=True,
        # A background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        deadline = time.monotonic() + 120
        while "each b" not in log.read_text():
            assert time.monotonic() < deadline and process.poll() is None
            time.sleep(0.1)
        book.build(status=1)
        assert "Another build" in book.messages
        process.send_signal(interruption)
        process.wait(60)
    finally:
        (book.root / "hold").unlink()
        process.kill()
    assert process.returncode != 0
    if interruption == signal.SIGINT:
        assert "Traceback" not in process.stderr.read()
    assert book.build() == ["each b", "total all"]


def test_namesakes_and_languages_get_their_own_results(book):
    name = "<b>$x$ `c` {d} 'e'"
    for run in ("run1", "run2"):
        shutil.copytree(book.root / "a", book.root / run / name)
    book.build("--model", f"run1/{name}", "--model", f"run2/{name}", "--language", "no")
    book.build("--model", f"run1/{name}", "--language", "en")
    assert len(list(book.root.glob("_build/results/*/each/table.csv"))) == 3
    pages = [path.read_text("utf-8") for path in book.root.glob("_build/html/**/*.html")]
    assert not any("<b>$" in page for page in pages)
    assert "run2/&lt;b&gt;$x$ `c` {d}" in book.page("each.html")


def test_files_that_the_build_did_not_write_are_kept(book):
    (mine := book.root / "_build/html/index.html").parent.mkdir(parents=True)
    mine.write_text("mine")
    book.build(*A, status=1)
    assert "in the way" in book.messages and mine.read_text() == "mine"
    mine.unlink()
    (results,) = book.root.glob("_build/results/a-*/each")
    own = [book.root / "_build/notes.txt", book.root / "_build/html/CNAME", results / "notes.txt"]
    for path in own:
        path.write_text("mine")
    book.build("--fresh")
    assert [path.read_text() for path in own] == ["mine"] * 3


def test_a_half_published_folder_has_no_seal(tmp_path, monkeypatch):
    def draft():
        (folder := tmp_path / "draft").mkdir(exist_ok=True)
        for name in ("a.csv", "run.json", "z.csv"):
            (folder / name).write_text(name)
        return folder

    folders.publish(draft(), tmp_path / "out", seal="run.json")
    replace = Path.replace
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Path, "replace", lambda path, to: 1 / 0 if path.name == "z.csv" else replace(path, to))
        folders.publish(draft(), tmp_path / "out", seal="run.json")
    assert not folders.is_whole(tmp_path / "out")
    folders.publish(draft(), tmp_path / "out", seal="run.json")
    assert folders.is_whole(tmp_path / "out")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*A, "-p", "sise", "2"), "no parameter called 'sise'. Did you mean size?"),
        ((*A, "-p", "size", "many"), "needs a value like 1"),
        ((*A, "-p", "language", "en"), "sets the parameter language itself"),
        ((*A, "--chapter", "nothing"), "no chapter called"),
        ((*A, "--drop", "b"), "Cannot drop"),
        ((*A, "--data", "nowhere"), "not a folder"),
        ((*A, "--device", "gpu"), "Cannot use the device"),
        (("--model", "a"), "--language"),
    ],
)
def test_a_mistake_changes_nothing(book, arguments, message):
    assert book.build(*arguments, status=1) == []
    assert message in book.messages and not (book.root / "_build/biasbook.json").exists()


def test_a_chapter_that_trains_leaves_a_fine_tuned_model_alone(book):
    book.edit("notebooks/each.py", "{runs: per model}", "{runs: per model, trains: true}")
    record = {"written_by": "biasbook", "base": "B", "arm": "control", "language": "en"}
    (book.root / "b/training.json").write_text(json.dumps(record))
    assert book.build("--model", "b") == ["total all"] and book.models() == [("b", "en")]
    assert "fine-tuned already" in book.page("each.html")


def test_a_parameter_beside_a_chapter_is_for_that_chapter(book):
    book.edit("notebooks/total.py", "results = []", "results = []\nsize = 1")
    book.build(*A)
    assert book.build("--chapter", "total", "-p", "size", "3") == ["total all"]
    assert book.build() == []


def as_0_2_wrote_it(out):
    for ledger in out.rglob(folders.LEDGER):
        (ledger.parent / ".biasbook-files").write_text(json.dumps(list(json.loads(ledger.read_text()))))
        ledger.unlink()
    for path in out.glob("results/*/*/run.json"):
        run = {
            key: value
            for key, value in json.loads(path.read_text()).items()
            if key not in ("models", "loading")
        }
        path.write_text(json.dumps(run))


def test_results_from_0_2_are_shown_and_then_replaced(book):
    book.build(*A, "-p", "size", "2")
    as_0_2_wrote_it(book.root / "_build")
    assert book.build("--chapter", "total") == ["total all"]
    assert "value ['106']" in book.page("total.html") and "value 106" in book.page("each/a-*")
    assert book.build()[0] == "each a" and book.build() == []


def test_an_edited_or_damaged_result_runs_again_and_reaches_no_summary(book, no_html):
    book.build(*A)
    (folder,) = book.root.glob("_build/results/a-*/each")
    without_data = {
        key: value for key, value in json.loads((folder / "run.json").read_text()).items() if key != "data"
    }
    for name, text in (
        ("table.csv", "999"),
        ("table.csv", ""),
        ("notebook.json", '{"cel'),
        ("run.json", json.dumps(without_data)),
    ):
        (folder / name).write_text(text)
        assert book.build() == ["each a"] and "edited or damaged" in book.messages
    (folder / "table.csv").write_text("999")
    book.build("--chapter", "total")
    assert (book.root / "_build/results/book/total/table.csv").read_text() == "['absent']"


@pytest.mark.parametrize(
    ("old", "new"), [('"skip": []', '"skip": null'), ('"language": "no"', '"language": 1')]
)
def test_a_damaged_manifest_is_named(book, no_html, old, new):
    book.build(*A, "--skip", "total")
    book.edit("_build/biasbook.json", old, new)
    assert book.build(status=1) == [] and "not a valid manifest" in book.messages


def test_a_chapter_depends_on_the_languages_rows_and_packages_that_it_uses(book, no_html, monkeypatch):
    book.edit(
        "notebooks/each.py",
        "value = 12",
        "from biasbook.data import catalogue\ncatalogue.caveat('GPT-2')\nvalue = 12",
    )
    book.edit("notebooks/total.py", "value = [", "data.language_codes()\nvalue = [")
    book.build(*A)
    book.edit("data/models.csv", "ltg/norbert,", "some/model,Some,no,,,,\nltg/norbert,")
    assert book.build() == []
    book.edit("data/models.csv", "GPT-2,en,default thesis,", "GPT-2,en,default thesis,Beware.")
    assert book.build() == ["each a"]
    shutil.copytree(book.root / "data/no", book.root / "data/sv")
    assert book.build() == ["total all"]
    monkeypatch.setitem(jobs.package_versions(), "transformers", "5.99")
    assert book.build() == ["each a"] and "transformers changed" in book.messages


def test_a_comment_in_the_library_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("biasbook.__file__", str(code := tmp_path / "__init__.py"))
    found = []
    for text in (
        "def f():\n    return 1",
        '"""Doc."""\n# Why.\ndef f():\n    "Doc."\n    return (1)',
        "def f():\n    return 2",
    ):
        code.write_text(text)
        found.append(digests.Digests(tmp_path / "memory").library)
    assert found[0] == found[1] != found[2]


def test_a_copy_without_hidden_files_builds(book):
    book.build(*A)
    shutil.copytree(book.root / "_build", book.root / "copy", ignore=shutil.ignore_patterns(".*"))
    assert book.build("--out", "copy") == []
    as_0_2_wrote_it(book.root / "_build")
    shutil.copytree(book.root / "_build", book.root / "old copy", ignore=shutil.ignore_patterns(".*"))
    book.build("--out", "old copy", status=1)
    assert "delete the folder" in book.messages and "--skip" not in book.messages


def test_a_parameter_that_no_chapter_would_use_is_named(book, no_html):
    book.edit("notebooks/each.py", "runs: per model", "runs: per model, models: [masked]")
    assert book.build(*B, "-p", "size", "2", status=1) == [] and "-p size has no effect" in book.messages
    book.build(*A, "--skip", "each", "-p", "size", "2")
    assert "-p size has no effect" in book.messages


def test_the_dtype_reaches_the_model_is_remembered_and_shows_on_the_page(book):
    load = (
        "from biasbook import embedding, models\nembedding.sentence_vectors(models.load(model_id), ['han'])\n"
    )
    book.edit("notebooks/each.py", "value = 12", load + "value = 12")
    assert book.build(*A, "--dtype", "bfloat16", "--device", "cpu") == ["each a", "total all"]
    assert book.build() == [] and "in bfloat16" in book.page("each/a-*")
    assert book.build("--dtype", "auto") == ["each a"] and "in float32" in book.page("each/a-*")


def test_a_summary_never_mixes_in_results_of_other_weights(book):
    book.build(*A)
    tiny.save(book.root / "a", "bert", seed=1)
    assert book.build("--chapter", "total") == ["total all"]
    assert "absent" in book.page("total.html")
