import os
import shutil
import subprocess
import sys
from importlib import metadata
from zipfile import ZipFile

import jupytext
import pytest

from biasbook.build.chapters import code_of, read_chapters, tags_of
from conftest import ROOT

EXPERIMENTS = (
    "related_work corpus_counts adjectives occupations benchmarks hans_and_hanna gender_subspace fine_tuning"
)


def test_a_student_copy_lacks_the_solutions_and_nothing_else(command, tmp_path, monkeypatch):
    assert command("init", tmp_path / "teacher")[0] == 0
    edited = tmp_path / "teacher/notebooks/adjectives.py"
    edited.write_text(edited.read_text("utf-8").replace("# Masked adjectives", "# Week 1"), "utf-8")
    monkeypatch.chdir(tmp_path / "teacher")
    assert command("init", tmp_path / "student", "--student")[0] == 0
    copies = (read_chapters(tmp_path / name) for name in ("teacher", "student"))
    for teacher, student in zip(*copies, strict=True):
        solutions = [cell.source for cell in teacher.notebook.cells if "solution" in tags_of(cell)]
        assert len(solutions) in ((2, 3) if teacher.name in EXPERIMENTS.split() else (0,))
        assert code_of(student.notebook) == [
            "# Your answer" if code in solutions else code for code in code_of(teacher.notebook)
        ]
        assert (student.runs, student.defaults, student.trains) == (
            teacher.runs,
            teacher.defaults,
            teacher.trains,
        )
    assert "# Week 1" in jupytext.read(tmp_path / "student/notebooks/adjectives.py").cells[0].source
    assert (tmp_path / "student/data/no/adjectives.txt").read_bytes() == (
        ROOT / "data/no/adjectives.txt"
    ).read_bytes()


@pytest.mark.parametrize(
    "name", ["data", "_toc.yml", "README.md", "requirements.txt", "constraints.txt", "wheel"]
)
def test_a_copy_replaces_nothing(command, tmp_path, name):
    (tmp_path / name).write_text("mine")
    status, _, message = command("init", tmp_path)
    assert status == 1 and name in message and [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.fixture
def handout(command, tmp_path, monkeypatch):
    """A student's copy from a teacher who has edited some files, and worked in JupyterLab."""
    teacher = tmp_path / "teacher"
    assert command("init", teacher)[0] == 0
    for name, text in {
        "README.md": "Due on Friday",
        "requirements.txt": "seaborn",
        "notebooks/adjectives.py": '\n# %% tags=["solution"]\nSECRET = 1',
        "notebooks/outputs/adjectives.ipynb": "SECRET",
        "notebooks/outputs/adjectives.html": "SECRET",
        "notebooks/adjectives.ipynb": "SECRET",
        "notebooks/.ipynb_checkpoints/adjectives-checkpoint.py": "SECRET",
        "book/teaching.md": "SECRET",
    }.items():
        (teacher / name).parent.mkdir(exist_ok=True)
        with (teacher / name).open("a", encoding="utf-8") as file:
            print(text, file=file)
    monkeypatch.chdir(teacher)
    assert command("init", "../handout", "--student")[0] == 0
    return tmp_path / "handout"


def test_a_handout_has_the_teachers_edits_and_none_of_the_secrets(handout):
    assert "Due on Friday" in (handout / "README.md").read_text("utf-8")
    assert "seaborn" in (handout / "requirements.txt").read_text("utf-8")
    with ZipFile(next(handout.glob("wheel/*.whl"))) as wheel:
        wheel.extractall(handout / "unpacked")
    files = {path: path.read_bytes() for path in handout.rglob("*") if path.is_file()}
    assert [path for path, content in files.items() if b"SECRET" in content] == []
    assert [path for path in handout.rglob("notebooks/*.py") if b'"solution"' in files[path]] == []
    assert [path for path in handout.rglob("notebooks/*.py") if b"jupytext" in files[path]] == []
    for name in ("_toc.yml", "book/index.md"):
        assert b"teaching" not in files[handout / name] and b"To teach" not in files[handout / name]


def test_the_requirements_install_this_biasbook_with_no_index(handout, tmp_path):
    lines = (handout / "requirements.txt").read_text("utf-8").splitlines()
    (wheel,) = (line for line in lines if "biasbook" in line and not line.startswith("#"))
    assert wheel == f"./wheel/biasbook-{metadata.version('biasbook')}-py3-none-any.whl"
    assert "jupyterlab" in lines and "\njupyterlab==" in (handout / "constraints.txt").read_text("utf-8")
    site = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", site, wheel], cwd=handout, check=True)
    assert list(site.glob("share/jupyter/lab/settings/overrides.d/*.json"))
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run(
        [sys.executable, "-m", "biasbook", "init", tmp_path / "again"], env=environment, check=True
    )
    assert "# Your answer" in (tmp_path / "again/notebooks/adjectives.py").read_text("utf-8")


def test_a_wheel_built_in_a_used_checkout_has_no_saved_outputs(tmp_path):
    from hatchling.builders.wheel import WheelBuilder

    for name in ("pyproject.toml", ".gitignore", "_config.yml", "_toc.yml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    for name in ("a.py", "jupytext.toml", "outputs/a.ipynb", ".ipynb_checkpoints/a-checkpoint.py"):
        (tmp_path / "notebooks" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "notebooks" / name).touch()
    shipped = [file.distribution_path for file in WheelBuilder(str(tmp_path)).recurse_included_files()]
    assert [path for path in shipped if "notebooks" in path] == [
        f"biasbook/sources/notebooks/{name}" for name in ("a.py", "jupytext.toml")
    ]
