import gzip
import json
import re
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from biasbook.corpus.files import formats, sources
from biasbook.corpus.published_swaps import paper_swap, thesis_swap
from biasbook.corpus.reading import documents
from biasbook.corpus.rewriting import swap_files
from biasbook.corpus.swapping import Swapper
from biasbook.errors import UserError

SWAPPERS = {language: Swapper(language) for language in ("en", "no")}


def test_the_published_swaps_keep_their_faults():
    assert thesis_swap("Han så ham, Hans, gutten, mannskapet og menneskene til Johansen.") == (
        "Hun så hun, Hennes, jenta, kvinneskapet og menneskene til Johansen."
    )
    assert (
        paper_swap("She took  his book from her bag, said he.") == "He took hers book from him bag, said he."
    )


# In each file, <old|new> marks what changes. Everything else must come out byte for byte.
FILES = {
    "a.txt": "\n <Han|Hun> så <henne|ham>.\r\n\r\n\r\n\t<SØSTER|BROR>  ",
    "a.jsonl": (
        '{"z": 1.50, "text": "Hei.\\n<Han|Hun> sa \\"<hun|han>\\" på", "title": "han", '
        '"n": 123456789012345678901234567890}\r\n\n'
        '{"meta": {"text": "hun"}, "text": "p\\u00e5 <bror|s\\u00f8ster>"}\n{"text": null}'
    ),
    "wiki.json": '{"title": "<Mann|Kvinne>", "section_titles": [], "section_texts": ["<Han|Hun>",""]}\n',
    "a.csv": 'Han\r\nid;x;text;n\r\n007;han;<han|hun>;=1+1\r\n\r\n"2";"";"<Hun|Han>; sa ""<han|hun>""\npå";\r\n',
    "records.txt": '{"x": NaN, "text": "Hei\\n<han|hun> på", "title": "han"}\n',
    "tabs.txt": "who\ttext\nhan\t<han|hun> på\n",
    "a.tsv": 'text\tx\n"<Han|Hun> kom\than\n',
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", FILES)
def test_a_file_keeps_its_format_encoding_and_other_fields(tmp_path, name, encoding):
    old, new = (re.sub(r"<(.*?)\|(.*?)>", side, FILES[name]).encode(encoding) for side in (r"\1", r"\2"))
    (tmp_path / name).write_bytes(old)
    swap_files(tmp_path / name, tmp_path / f"new {name}", "no")
    assert (tmp_path / f"new {name}").read_bytes() == new
    assert (tmp_path / name).read_bytes() == old


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zip"])
def test_a_compressed_copy_in_utf_16_reads_back(tmp_path, suffix):
    (tmp_path / "a.txt").write_text("Han så på", "utf-16")
    swap_files(tmp_path / "a.txt", copy := tmp_path / f"b.txt{suffix}", "no")
    assert list(documents(copy, encoding="utf-16")) == ["Hun så på"]


def test_a_field_with_the_same_value_as_the_text_is_kept(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"title": "han", "text": "han"}\n')
    swap_files(tmp_path / "a.jsonl", tmp_path / "b.jsonl", "no")
    assert json.loads((tmp_path / "b.jsonl").read_text()) == {"title": "han", "text": "hun"}


def test_parquet_keeps_its_schema(tmp_path):
    table = pa.table(
        {"id": pa.array([1, None], pa.int8()), "article": ["He ran.", None], "highlights": ["He", "She"]}
    )
    pq.write_table(table.replace_schema_metadata({"from": "here"}), tmp_path / "a.parquet")
    swap_files(tmp_path / "a.parquet", tmp_path / "b.parquet", "en")
    copy = pq.read_table(tmp_path / "b.parquet")
    assert copy.to_pydict() == table.to_pydict() | {"article": ["She ran.", None]}
    assert copy.schema == table.schema and copy.schema.metadata[b"from"] == b"here"


def test_many_blocks_in_several_processes_give_the_same_text(tmp_path, monkeypatch):
    texts = list(documents(sources.sample("en")))
    expected = SWAPPERS["en"].swap_all(texts)
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress("\n\n".join(texts).encode()))
    monkeypatch.setattr(formats, "BLOCK", 6400)
    swap_files(sources.sample("en"), tmp_path / "b.jsonl.gz", "en")
    assert pd.read_json(tmp_path / "b.jsonl.gz", lines=True).text.tolist() == expected
    swap_files(tmp_path / "a.txt.gz", tmp_path / "b.zip", "en")
    assert zipfile.ZipFile(tmp_path / "b.zip").read("a.txt").decode() == "\n\n".join(expected)


def test_a_folder_becomes_a_folder(tmp_path, command):
    (tmp_path / "in/sub").mkdir(parents=True)
    for name in ("a.txt", "sub/a.txt"):
        (tmp_path / "in" / name).write_text("He and she")
    assert command("swap", tmp_path / "in", tmp_path / "out", "--language", "en", "--to", "female")[0] == 0
    assert [path.read_text() for path in (tmp_path / "out").rglob("a.txt")] == ["She and she"] * 2


@pytest.mark.parametrize(
    ("given", "out", "overwrite", "message"),
    [
        ("a.txt", "a.txt", True, "never replaced"),
        ("a.txt", "link.txt", True, "never replaced"),
        ("a.txt", "other.txt", False, "--overwrite"),
        ("a.txt", "b.csv", False, "keeps the input's format"),
        ("a.txt", ".", True, "is a folder"),
        ("broken.jsonl", "other.jsonl", True, "line 2"),
        ("a.conllu", "b.conllu", False, "cannot be swapped"),
    ],
)
def test_a_refused_or_failed_swap_leaves_everything_as_it_was(tmp_path, given, out, overwrite, message):
    for name in ("a.txt", "other.txt", "other.jsonl", "a.conllu"):
        (tmp_path / name).write_text("han")
    (tmp_path / "broken.jsonl").write_text('{"text": "han"}\n{"text": ')
    (tmp_path / "link.txt").hardlink_to(tmp_path / "a.txt")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(UserError, match=message):
        swap_files(tmp_path / given, tmp_path / out, "no", overwrite=overwrite)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_word_with_a_soft_hyphen_is_swapped_whole_or_not_at_all():
    text, expected = (
        line.replace("·", "\xad") for line in ("Han·de·len til kvin·nen gikk.", "Han·de·len til mannen gikk.")
    )
    assert Swapper("no").swap(text) == expected


@pytest.mark.parametrize(
    ("text", "said"), [("han og hun", "2 words changed."), ("ingen", "0 words changed. Is")]
)
def test_the_command_says_how_many_words_it_changed(tmp_path, command, text, said):
    (tmp_path / "a.txt").write_text(text)
    assert said in command("swap", tmp_path / "a.txt", tmp_path / "b.txt", "--language", "no")[2]
