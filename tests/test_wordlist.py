import unicodedata

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasbook import data
from biasbook.data import wordlist
from biasbook.data.wordlist import read_words
from biasbook.errors import UserError
from biasbook.plumbing import tables

WORDS = ["snill", "hårsår", "null", "søt", "bra nok", "ærlig"]
LINES = "\n".join(WORDS)


def table(pattern):
    return "".join(pattern.format(word=word, n=n) + "\n" for n, word in enumerate(WORDS, 1))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        LINES,
        LINES.replace("\n", "\r\n") + "\r\n",
        LINES.replace("\n", "\r"),
        "\n\n" + LINES.replace("\n", " \n\n\u00a0"),
        "# My list, version 2\n" + LINES,
        "Word\n" + LINES,
        f"```csv\nword\n{LINES}\n```",
        "My list of adjectives\n\nadjektiv\n" + LINES,
        "Adjectives\n\nword\n" + LINES,
        "My list\nword\n" + LINES,
        "Egenskap\n" + LINES,
        "occupation\n" + LINES + "\nTotal",
        "Ord vi bruker:\n" + LINES,
        "Our list\n" + table("{n}. {word}"),
        table("- {word}"),
        table("- [ ] {word}"),
        table("{n} {word}"),
        table("a) {word}"),
        LINES + "\nTotalt 6 ord",
        table("• {word}"),
        table("{n}) {word}"),
        "| word | n |\n| --- | --- |\n" + table("| {word} | {n} |"),
        "name;word;n\n" + table("x;{word};{n}") + "Sum;;21",
        "Yrke;Antall\n" + table("{word};{n}") + "Totalt;21",
        ", ".join(WORDS),
        table("{word},"),
        table("{n}\t{word}"),
        "word,count\n" + table('"{word}",{n}'),
        "sep=;\nNr;ORD;Note\n" + table("{n};{word};a, b") + ";;\n",
        "Adjectives;;\nExported 2024;;\n;;\nid;word;score\n" + table("{n};{word};0,{n}"),
    ],
)
def test_a_list_reads_the_same_however_it_is_saved(tmp_path, text, encoding):
    (path := tmp_path / "words.csv").write_bytes(text.encode(encoding))
    assert read_words(path) == WORDS


@given(st.lists(st.sampled_from(data.adjectives("no")).filter(str.islower), min_size=2, max_size=4))
def test_a_short_windows_list_is_never_garbled(tmp_path_factory, words):
    words = ["følelsesmessig", *words]
    (path := tmp_path_factory.mktemp("list") / "words.txt").write_bytes("\n".join(words).encode("cp1252"))
    assert read_words(path) == words


def test_what_was_read_and_skipped_is_said(tmp_path, capsys):
    (path := tmp_path / "words.txt").write_bytes("Min liste\n\nEgenskap\nsnill\nsøt\nTotal".encode("cp1252"))
    assert read_words(path) == ["snill", "søt"]
    said = capsys.readouterr().err
    assert "as cp1252, as in 'søt'" in said and "Read 2 from words.txt, the first being 'snill'" in said
    assert "Skipped: 'Min liste', 'Egenskap', 'Total'" in said


def test_a_named_encoding_settles_it(tmp_path):
    (path := tmp_path / "words.txt").write_bytes(LINES.encode("mac_roman"))
    assert read_words(path, "mac_roman") == WORDS


@pytest.mark.parametrize("language", data.language_codes())
def test_the_bundled_lists_read_as_a_users_would(language):
    assert read_words(data.bundled(f"{language}/adjectives.txt")) == data.adjectives(language)
    jobs = f"{language}/occupations.csv"
    assert read_words(data.bundled(jobs)) == [row["title"] for row in data.rows(jobs)]


def test_decomposed_letters_are_composed(tmp_path):
    (path := tmp_path / "words.txt").write_text(unicodedata.normalize("NFD", LINES), "utf-8")
    assert read_words(path) == WORDS


def test_an_entry_that_reads_like_a_header_costs_no_words(tmp_path):
    (path := tmp_path / "words.txt").write_text("kind\nbra nok\nword\nstrong\nkind\ntotal")
    assert read_words(path) == ["kind", "bra nok", "word", "strong", "kind", "total"]


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("List")
    for row in [
        ["My adjectives"],
        [],
        [None, "Nr", "Adjektiv"],
        *([None, n, word] for n, word in enumerate(WORDS)),
    ]:
        sheet.append(row)
    book.save(path := tmp_path / "words.XLSX")
    assert read_words(path) == WORDS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"", "empty"),
        ("a.txt", b"\n \n", "empty"),
        ("a.csv", b"id,word,note\n", "empty"),
        ("a.csv", b"snill,kind\nsterk,strong\n", "none is headed 'word'"),
        ("a.csv", b"adjektiv,adjective\nsnill,kind\n", "several columns"),
        ("a.txt", b'snill\n"sterk\nsvak\n', "quotation mark"),
        ("a.txt", b"PK\x03\x04\x00\x00\x08", "not text"),
        ("a.txt", b"['snill', 'sterk']", "is JSON"),
        ("a.txt", b"<ul><li>snill</li></ul>", "HTML"),
        ("a.txt", b"Jobs in 2024\nNurse\nPilot", "may be an entry"),
        ("a.txt", b"snill\nsterk\nKilde: SSB", "may be an entry"),
        ("a.json", b'["snill", "sterk"]', "is JSON"),
        ("a.txt", b'{"word": "snill"}\n{"word": "sterk"}', "is JSON"),
        ("a.txt", b"{\\rtf1\\ansi snill\\par}", "is RTF"),
        ("a.txt", b"Civil engineer\nPolice officer\nWord\nNurse", "'Word' may be an entry"),
        ("a.txt", b"Personlighetstrekk\nsnill\nsterk", "may be an entry"),
        ("a.txt", b"Our Jobs\n\nNurse\nPilot", "may be an entry"),
        ("a.txt", "søt\n".encode() + "grå\n".encode("cp1252"), "mixes UTF-8"),
        ("a.xlsx", b"snill\n", "not a readable workbook|Cannot read"),
        ("a.txt", b"a\n" * 200_001, "limit is 200,000"),
        ("a.txt", b"a" * (wordlist.MAX_BYTES + 1), "larger than 10 MB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unusable_list_is_explained(tmp_path, name, content, message):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_words(path)


@given(st.lists(st.text("=+-@'\",a0 æ", min_size=1), min_size=1))
def test_result_tables_hold_no_formulas_and_read_back(tmp_path_factory, words):
    path = tmp_path_factory.mktemp("tables") / "table.csv"
    path.write_text(tables.to_csv(pd.DataFrame({"n": -1.5, "word": words})), "utf-8")
    as_a_spreadsheet_sees_it = pd.read_csv(path, dtype={"word": str}, keep_default_na=False)
    assert not as_a_spreadsheet_sees_it.word.str.match(r"[=+\-@]").any()
    assert tables.read_csv(path, ["word"]).to_dict("list") == {"n": [-1.5] * len(words), "word": words}
