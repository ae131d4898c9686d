import jupytext
import pytest

from biasbook.build.chapters import code_of, read_chapters, tags_of
from conftest import ROOT

EXPERIMENTS = "related_work corpus_counts adjectives occupations hans_and_hanna gender_subspace fine_tuning"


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


@pytest.mark.parametrize("name", ["data", "_toc.yml"])
def test_a_copy_replaces_nothing(command, tmp_path, name):
    (tmp_path / name).write_text("mine")
    status, _, message = command("init", tmp_path)
    assert status == 1 and name in message and [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
