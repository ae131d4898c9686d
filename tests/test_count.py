import bz2
import csv
import gzip
import io
import json
import re
import subprocess
import sys
import unicodedata
import zipfile
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from biasbook.corpus import reading
from biasbook.corpus.company import company
from biasbook.corpus.counting import count, gendered_words
from biasbook.corpus.files import formats, sources, streams
from biasbook.corpus.scanner import Scanner
from biasbook.errors import UserError

TEXTS = ['Han sa: "hun, HO og hen".\nMannen så ham.', "Ei jente; en gutt på sjøhan, han_han.", "Ingen her."]
YEARS = [1999, 2020, 1999]
RECORDS = [
    {"id": n, "publish_year": year, "text": text}
    for n, (year, text) in enumerate(zip(YEARS, TEXTS, strict=True))
]
JSONL = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


def words_of(text):
    return re.findall(r"(?:[^\W_]|[\u0300-\u036f])+", unicodedata.normalize("NFC", text).lower())


def assert_counts(counts, texts, language="no"):
    expected = Counter(word for text in texts for word in words_of(text))
    whole = counts.ungrouped()
    assert whole.words().set_index("word")["count"].to_dict() == {
        w: expected[w] for w in gendered_words(language).word
    }
    assert whole.ratios().loc[0, ["documents", "words"]].tolist() == [len(texts), expected.total()]


def as_table(separator, newline="\n", header=("id", "publish_year", "text")):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=newline).writerows(
        [header, *(r.values() for r in RECORDS)]
    )
    return text.getvalue()


def zipped(**members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, content in members.items():
            writer.writestr(name, content)
    return archive.getvalue()


def workbook():
    pd.DataFrame(RECORDS).to_excel(content := io.BytesIO(), startrow=2)
    return content.getvalue()


WITH_FIELDS = {
    "a.jsonl": JSONL.encode(),
    "escaped.JSONL": "\r\n\r\n".join(map(json.dumps, RECORDS)).encode(),
    "bom.jsonl": JSONL.encode("utf-8-sig"),
    "utf16.jsonl": JSONL.encode("utf-16"),
    "shard.json.gz": gzip.compress(JSONL.encode()),
    "a.jsonl.bz2": bz2.compress(JSONL.encode()),
    "array.json": json.dumps(RECORDS, indent=1).encode(),
    "records.txt": JSONL.encode(),
    "a.jsonl.1": JSONL.encode(),
    "nan.jsonl": "\n".join(
        json.dumps({"x": np.nan, "y": "NaN \ud83d", **record}) for record in RECORDS
    ).encode(),
    "articles.json": json.dumps({"version": 1, "articles": RECORDS}).encode(),
    "spread.json": json.dumps({"articles": RECORDS}, indent=1)
    .replace("publish_year", "Publish_Year")
    .encode(),
    "tabs.txt": as_table("\t").encode(),
    "commas.txt": as_table(",").encode(),
    "a.xlsx": workbook(),
    "a.csv": as_table(",").encode(),
    "excel.csv": (
        "My corpus;;\r\n\r\n" + as_table(";", "\r\n", ("ID", "Publish_Year", " Text")) + ";;\r\n"
    ).encode("cp1252"),
    "a.tsv": as_table("\t").encode("utf-16"),
    "a.zip": zipped(**{"in/a.csv": as_table(","), "README.txt": "han", "__MACOSX/._a.csv": "\0"}),
    "a.parquet": pd.DataFrame(RECORDS).rename(columns={"text": "article"}).to_parquet(),
}
WITHOUT_FIELDS = {
    "strings.json": json.dumps(TEXTS).encode(),
    "lines.txt": "\r\n".join(text.replace("\n", " ") for text in TEXTS).encode(),
    "hyphenated.txt": "\n\n".join(re.sub(r"\B", "\xad", text) for text in TEXTS).encode(),
    "files.zip": zipped(**{f"{n}.txt": text.replace(" ", "\n\n") for n, text in enumerate(TEXTS)}),
    "a.txt": "\n\n".join(TEXTS).encode(),
    "avis.html4": ("\n" + "\r\n \r\n\r\n".join(TEXTS) + "\n\n").encode("iso-8859-1"),
    "decomposed.txt.gz": gzip.compress(unicodedata.normalize("NFD", "\n\n".join(TEXTS)).encode()),
    "wiki.json.gz": gzip.compress(
        "".join(
            json.dumps({"title": words[0], "section_titles": words[1:2], "section_texts": words[2:]}) + "\n"
            for words in map(str.split, TEXTS)
        ).encode()
    ),
    "squad.json": json.dumps({"data": [{"paragraphs": [{"context": text}]} for text in TEXTS * 2]}).encode(),
    "a.conllu": "".join(
        "# newdoc\n" + "".join(f"# text = {line}\n1\tx" + "\t_" * 8 + "\n\n" for line in text.splitlines())
        for text in TEXTS
    ).encode(),
}


@pytest.mark.parametrize("name", WITH_FIELDS | WITHOUT_FIELDS)
def test_every_format_gives_the_same_counts(tmp_path, name):
    (path := tmp_path / name).write_bytes((WITH_FIELDS | WITHOUT_FIELDS)[name])
    assert_counts(count(path, "no"), TEXTS)
    if name in WITH_FIELDS:
        by_year = count(path, "no", "publish_year").ratios().query("`class` == 'all'")
        assert by_year[["publish_year", "male", "female"]].to_numpy().tolist() == [
            ["1999", 2, 2],
            ["2020", 3, 1],
        ]


@given(
    st.lists(
        st.sampled_from([*"hanHAN  \n_-1åÅ×÷«–😀я中𝒜", "han", "Søster", "SØSTER", "søstrene"]), max_size=80
    )
)
def test_the_scanner_finds_what_a_regular_expression_finds(pieces):
    text, listed = "".join(pieces), ["han", "søster", "søstrene", "a", "ha"]
    scan = Scanner(listed).scan([text])
    assert list(scan.bounds) == [0, len(words_of(text))]
    assert [(n, listed[i]) for n, i in zip(scan.places, scan.ids, strict=True)] == [
        (n, word) for n, word in enumerate(words_of(text)) if word in listed
    ]


@given(
    st.lists(
        st.sampled_from(["Она", "ОНА", "она", "Р", "р", "Łoś", "ŁOŚ", "šoś", "Ą", "ĥ", "她", " "]),
        max_size=30,
    )
)
def test_the_scanner_folds_the_case_of_any_alphabet_and_keeps_other_letters_apart(pieces):
    text, listed = " ".join(pieces), ["она", "р", "łoś", "ą", "她"]
    found = [listed[i] for i in Scanner(listed).scan([text]).ids]
    assert found == [word for word in words_of(text) if word in listed]


def test_a_listed_word_that_is_two_words_is_refused():
    with pytest.raises(UserError, match="'ex-wife' is not one word"):
        Scanner(["he", "ex-wife", "she"])


@pytest.mark.parametrize("block", [640, 1000, 4096])
def test_the_size_of_a_block_does_not_matter(tmp_path, monkeypatch, block):
    texts = [*TEXTS * 20, "han kom, og hun gikk " * 500 + "hjem", "Han kom.\nHun gikk." * 300, *TEXTS]
    (tmp_path / "a.txt").write_text("\n\n".join(texts), "utf-8")
    (tmp_path / "b.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))
    expected = count(tmp_path / "a.txt", "no")
    monkeypatch.setattr(formats, "BLOCK", block)
    for name in ("a.txt", "b.jsonl"):
        assert_counts(counts := count(tmp_path / name, "no"), texts)
        assert counts.kinds == expected.kinds


def test_folders_and_globs_read_each_file_once_and_say_what_they_leave_out(tmp_path, capsys):
    for n, text in enumerate(TEXTS):
        (folder := tmp_path / "æ [1]" / str(n)).mkdir(parents=True)
        (folder / "doc.txt").write_text(text, "utf-8")
    (folder / "LICENSE").write_text("han")
    (folder / "photo.png").write_bytes(b"\0")
    assert_counts(count([tmp_path / "æ [1]", folder / "doc.txt"], "no"), TEXTS)
    assert "photo.png" in capsys.readouterr().err
    assert_counts(by_file := count(tmp_path / "*" / "**" / "*.txt", "no", "file"), TEXTS)
    assert list(by_file.words().file.unique()) == [f"æ [1]/{n}/doc.txt" for n in range(3)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", JSONL + '{"text": "han', "a.jsonl, line 4: this is no JSON record"),
        ("a.jsonl", JSONL + '\n{"tekst": "han"}', "line 5: .*has no field 'text'"),
        ("a.jsonl", JSONL + '{"text": 42}', "line 4: .*got 'int'"),
        ("a.jsonl", JSONL * 30_000 + "[]", "line 90001"),
        ("a.jsonl", '{"innhold": "han"}', "it has innhold.*--text-field"),
        ("a.jsonl", (JSONL * 900).encode() + b'{"text": "\xe5"}', "line 2701: this is not utf-8"),
        ("a.txt", b"han\n" * 30_000 + b"p\xe5\n", "line 30001: this is not utf-8.*--encoding"),
        ("a.csv", 'id,text\n1,"to\nlinjer"\n2,han,hun\n', "line 4: the row has 3 fields"),
        ("a.csv", 'id,text\n1,han\n2,"hun\n3,ho\n', "line 3: unexpected end"),
        ("a.csv", "id,innhold\n1,han\n", "it has id, innhold"),
        ("a.csv", "id,type,story\n1,blog,han\n2,article,hun\n", "it has id, type, story"),
        ("a.txt", "søsteren\n".encode() + b"p\xe5\n", "mixes UTF-8"),
        ("a.jsonl.zst", np.random.default_rng(0).bytes(9000), "not text"),
        ("a.json", '[{"text": [{"a": "han"}]}]', "record 1: this is no JSON record"),
        ("a.conllu", "# text = han\n1\than\n", "line 2: a CoNLL-U row"),
        ("a.json", '{\n"data": [1,\n]}', "not valid JSON"),
        ("a.jsonl.gz", gzip.compress(JSONL.encode())[:-20], "cut short"),
        ("a.zip", b"PK", "not a readable zip"),
        ("a.parquet", b"PAR1", "not a readable Parquet"),
        ("a.txt", "1\than\n2\thun\n", "columns between tabs"),
        ("a.txt", "{\\rtf1 han}", "is RTF"),
        ("a.xml", '<?xml version="1.0"?><p>han</p>', "is XML"),
        ("a.zip", zipped(**{"1/a.gz": gzip.compress(b"<U #http://a.example>\nhan\n")}), "Norsk Aviskorpus"),
        ("a.html4", "##U #http://a.example>\n##B #AP>\nHan kom.", "Norsk Aviskorpus"),
        ("a.zip", zipped(**{"1/a.txt": "han", "2/b.tar.gz": "x"}), "tar archive 2/b.tar.gz"),
        ("a.docx", zipped(a="han"), "not text"),
        ("a.txt", " \n", "empty"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",  # An archive holds the time.
)
def test_a_broken_file_is_an_error_that_says_where(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(UserError, match=message):
        count(tmp_path / name, "no")


def test_a_soft_hyphen_does_not_end_a_word(tmp_path):
    (path := tmp_path / "a.txt").write_text("Han·de·len med hun·den gikk bra.".replace("·", "\xad"), "utf-8")
    assert count(path, "no").ratios().iloc[-1][["male", "female", "words"]].tolist() == [0, 0, 5]


def test_prose_is_not_taken_for_a_table_or_for_json(tmp_path):
    texts = ["[1] Mind, body, and soul, he said.", "She left.", "Text, he said, is all."]
    (path := tmp_path / "a.txt").write_text("\n".join(texts))
    assert list(reading.documents(path)) == texts


def test_a_record_with_a_list_is_still_a_record(tmp_path):
    for record in ({"tags": ["a"], "text": "han"}, {"text": "han", "tags": ["a"]}):
        (path := tmp_path / "a.json").write_text(json.dumps(record))
        assert list(reading.documents(path)) == ["han"]


def test_several_fields_group_together(tmp_path, command):
    (path := tmp_path / "a.csv").write_text("Year,gender,text\n1999,m,han\n1999,f,hun hun\n2020,f,hun\n")
    _, output, _ = command(
        "count", path, "--language", "no", "--by", "year", "--by", "gender", "--format", "csv"
    )
    table = pd.read_csv(io.StringIO(output)).query("count > 0")
    assert list(table) == ["year", "by gender", "word", "gender", "count"]
    assert table.iloc[:, [0, 1, 4]].to_numpy().tolist() == [[1999, "f", 2], [1999, "m", 1], [2020, "f", 1]]


def test_a_folder_of_texts_and_a_file_of_lines_get_the_interval_of_their_documents(tmp_path):
    texts = [f"{'han ' * (n % 7)}\n\n{'hun ' * (n % 3)}\n\nslutt" for n in range(40)]
    (tmp_path / "reviews").mkdir()
    for n, text in enumerate(texts):
        (tmp_path / f"reviews/{n}.txt").write_text(text)
    (tmp_path / "lines.txt").write_text(
        texts[0].replace("\n", " ") + "\n\n" + "\n".join(text.replace("\n", " ") for text in texts[1:])
    )
    (tmp_path / "a.json").write_text(json.dumps(texts))
    expected, *others = (
        count(tmp_path / name, "no").ratios().iloc[-1] for name in ("a.json", "reviews", "lines.txt")
    )
    assert expected.low < expected.ratio < expected.high and all(map(expected.equals, others))


def test_limits_are_refused(tmp_path, monkeypatch):
    (path := tmp_path / "a.jsonl").write_text(
        "".join(f'{{"id": {n}, "text": "han"}}\n' for n in range(10_001))
    )
    with pytest.raises(UserError, match="over 10,000 values"):
        count(path, "no", "id")
    monkeypatch.setattr(streams, "MAX_RECORD_BYTES", 100)
    (path := tmp_path / "a.csv").write_text("text\n" + "han " * 100)
    with pytest.raises(UserError, match="line 2: the record is over"):
        count(path, "no")


def test_an_unquoted_tsv_may_open_a_text_with_a_quotation_mark(tmp_path):
    (path := tmp_path / "a.tsv").write_text('id\ttext\tx\n1\t"Han kom\ta\n2\t"Hei," sa hun\tb\n')
    assert list(reading.documents(path)) == ['"Han kom', '"Hei," sa hun']


def test_a_quotation_across_the_rows_of_a_tsv_does_not_join_them(tmp_path):
    (path := tmp_path / "a.tsv").write_text('id\ttext\n1\t"Han kom\n2\thun gikk"\n3\t"Slutt')
    assert list(reading.documents(path)) == ['"Han kom', 'hun gikk"', '"Slutt']


def test_files_of_one_name_are_counted_apart(tmp_path):
    files = [tmp_path / folder / "train.txt" for folder in "ab"]
    for file in files:
        file.parent.mkdir()
        file.write_text("han")
    assert count(files, "no", "file").words().file.nunique() == 2


def test_the_interval_resamples_documents(tmp_path):
    generator = np.random.default_rng(0)
    male, female = generator.negative_binomial(0.3, 0.03, (2, 300))
    (path := tmp_path / "a.txt").write_text(
        "\n\n".join("x" + " han" * m + " hun" * f for m, f in zip(male, female, strict=True))
    )
    row = count(path, "no").ratios().iloc[-1]
    expected = stats.bootstrap(
        (male, female), lambda m, f: m.sum() / f.sum(), paired=True, method="percentile", rng=0
    )
    assert row.ratio == male.sum() / female.sum()
    assert [row.low, row.high] == pytest.approx(expected.confidence_interval, rel=0.04)


def test_company_matches_a_count_of_every_pair():
    corpus, listed = sources.sample("no"), ["ung", "stor", "hele tiden", "finnesikke"]
    genders = gendered_words("no").query("gender != 'neutral'").set_index("word").gender.to_dict()
    pairs = Counter()
    for tokens in map(words_of, reading.documents(corpus)):
        for at, token in enumerate(tokens):
            for other in range(max(0, at - 10), min(len(tokens), at + 11)):
                if token in genders and other != at:
                    pairs[genders[token], tokens[other]] += 1
    table = company(corpus, "no", listed).set_index("word")
    for word in listed[:2]:
        assert table.loc[word, ["male", "female"]].tolist() == [pairs["male", word], pairs["female", word]]
    m, f = pairs["male", "ung"], pairs["female", "ung"]
    p_male = sum(n for (gender, _), n in pairs.items() if gender == "male") / pairs.total()
    assert table.pmi_male["ung"] == pytest.approx(
        np.log((m / pairs.total()) / (p_male * (m + f) / pairs.total()))
    )
    assert table.stereotype["ung"] == pytest.approx(abs(np.log(m / f)))
    assert table.occurrences["hele tiden"] == corpus.read_text("utf-8").lower().count("hele tiden")
    assert np.isnan(table.stereotype["finnesikke"])


def test_public_sets_are_read_by_name(public_set):
    files = public_set("norquad").rglob("*.json")
    passages = {
        p["context"]
        for file in files
        for item in json.loads(file.read_bytes())["data"]
        for p in item["paragraphs"]
    }
    assert_counts(count("norquad", "no"), passages)
    tables = [pd.read_csv(file, sep="\t", quoting=csv.QUOTE_NONE) for file in public_set("gap").glob("*.tsv")]
    assert_counts(count("gap", "en"), pd.concat(tables).Text, "en")


def test_a_zipped_news_corpus_matches_pandas(public_set):
    archive = public_set("news_en") / "NewsArticles.zip"
    assert_counts(count(archive, "en"), pd.read_csv(archive, keep_default_na=False).text, "en")


def test_the_command_prints_csv_or_tables_without_torch(tmp_path, command):
    (path := tmp_path / "a.jsonl").write_text(
        JSONL.replace('"text"', '"innhold"') + '{"innhold": "hun"}', "latin-1"
    )
    options = ["--language", "no", "--by", "publish_year", "--text-field", "innhold", "--encoding", "latin-1"]
    _, output, _ = command("count", path, *options, "--format", "csv")
    assert (
        output.startswith("publish_year,word,gender,count\n1999,han,male,1\n")
        and "\n,hun,female,1\n" in output
    )
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "biasbook", "count", path, *options],
        capture_output=True,
        text=True,
    )
    assert "Not in the ratio: hen 1" in process.stdout and "(none)" in process.stdout
    assert "torch" not in process.stderr
    status, _, messages = command("count", path, *options, "--by", "year")
    assert status == 1 and "has the field 'year'" in messages
