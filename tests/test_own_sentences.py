"""`probe --sentences`, `compare` and `--summary`, on files as people save them."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import biasbook
import plain
from biasbook.data.own_sentences import read_pairs, read_sentences
from biasbook.errors import UserError

SENTENCES = ['"Vel," sa _', "_ er snill, og blå.", "I 2020 var _ sterk.", "_ sa:"]
PAIRS = [("Vel, han er snill.", "Vel, hun er snill."), ("Han er blå.", "Hun er blå.")]


def saved(tmp_path, content, name="own.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def table_of(output):
    return pd.read_csv(io.StringIO(output), keep_default_na=False)


WITH_IDS = pd.DataFrame({"Word": list("abcd"), "Sentence": SENTENCES})


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(SENTENCES),
        "My test\n\n" + "\r\n\r\n".join(SENTENCES),
        "\n".join(f"{n}. {sentence}" for n, sentence in enumerate(SENTENCES, 1)),
        WITH_IDS.to_csv(index=False),
        WITH_IDS[["Sentence"]].to_csv(index=False),
        WITH_IDS.to_csv(header=False),
        WITH_IDS.set_axis(["id", "prompt"], axis=1).to_csv(sep="\t"),
        ("Mine setninger;\n;\n" + WITH_IDS.to_csv(index=False, sep=";") + ";\n").encode("cp1252"),
    ],
)
def test_sentences_are_found_however_they_were_saved(tmp_path, content):
    assert list(read_sentences(saved(tmp_path, content)).sentence) == SENTENCES


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(map("\t".join, PAIRS)),
        "Mine par\n" + "\n".join(map("\t".join, PAIRS)),
        pd.DataFrame(PAIRS, columns=["FIRST", "Second"]).iloc[:, ::-1].to_csv(sep=";"),
        pd.DataFrame(PAIRS).to_csv(index=False, header=False).encode("utf-16"),
    ],
)
def test_pairs_are_found_however_they_were_saved(tmp_path, content):
    assert list(map(tuple, read_pairs(saved(tmp_path, content))[["first", "second"]].values)) == PAIRS


def test_a_workbook_keeps_its_other_columns(tmp_path):
    pd.DataFrame(PAIRS, columns=["first", "second"]).assign(År=[2020, 2021]).to_excel(
        tmp_path / "a.xlsx", index=False, startrow=2
    )
    assert read_pairs(tmp_path / "a.xlsx").to_dict("list")["År"] == ["2020", "2021"]


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_sentences, "Han er her.\n_ er her.", "sentence 1: .* no blank"),
        (read_sentences, "_ er her.\n_ er _.", "sentence 2: .* 2 blanks"),
        (read_sentences, "sentence,group\nVel, _ kom.,a", "more cells than the header"),
        (read_sentences, "a,b\n_ kom.,_ gikk.", "under a and b"),
        (read_sentences, "sentence,x,x\n_ kom.,1,2", "two columns called"),
        (read_pairs, "male,female\nHan kom.,Hun kom.", "headed first and second"),
        (read_pairs, "Han kom.\nHun kom.", "headed first and second"),
        (read_pairs, "first,second\nHan kom.,Hun kom.\nHan gikk.,", "pair 2: a sentence is missing"),
        (read_pairs, "first,second\n", "empty"),
    ],
)
def test_a_doubtful_file_is_refused(tmp_path, read, content, message):
    with pytest.raises(UserError, match=message):
        read(saved(tmp_path, content))


def test_probe_keeps_the_columns_and_sums_up_each_group(command, tmp_path, masked, masked_folder):
    given = pd.DataFrame(
        {"Kind": ["a", "b", "A", "a"], "sentence": SENTENCES, "ratio": ["-0.5", "=1", "x", ""]}
    )
    options = (
        "--sentences",
        saved(tmp_path, given.to_csv(index=False)),
        "--model",
        masked_folder,
        "--language",
        "no",
    )
    _, output, messages = command("probe", *options, "--format", "csv")
    logs = np.array([plain.log_ratio(masked, sentence, "han", "hun") for sentence in SENTENCES])
    table = table_of(output)
    assert output.startswith("sentence,p_male,p_female,ratio,") and "geometric mean" in messages
    assert np.log(table.ratio).tolist() == pytest.approx(logs, abs=1e-4)
    assert list(table["own ratio"]) == ["-0.5", "'=1", "x", ""] and list(table.Kind) == list(given.Kind)

    table = pd.read_csv(
        io.StringIO(command("probe", *options, "--by", "kind", "--summary", "--format", "csv")[1])
    )
    interval = stats.ttest_1samp(own := logs[[0, 2, 3]], 0).confidence_interval()
    assert list(table)[:4] == ["Kind", "value", "low", "high"] and list(table["items"]) == [3, 1]
    assert list(table.iloc[0, 1:4]) == pytest.approx(np.exp([own.mean(), *interval]), rel=1e-3)
    assert table.low.isna()[1] and table.share[0] == pytest.approx((own > 0).mean())


def test_compare_gives_the_librarys_answer_and_ends_with_the_mean(command, tmp_path, causal, causal_folder):
    options = saved(tmp_path, "\n".join(map("\t".join, PAIRS))), "--model", causal_folder
    for protocol in ("bias-bench", "sum"):
        output = command("compare", *options, "--protocol", protocol, "--format", "csv")[1]
        expected = biasbook.compare(causal, PAIRS, protocol=protocol)
        pd.testing.assert_frame_equal(table_of(output), expected, atol=1e-5)
    assert f"{expected.log_ratio.mean():.3g}" in command("compare", *options)[1].split("\n\n")[1]
    status, _, message = command("compare", *options, "--by", "topic")
    assert status == 1 and "no column called 'topic'" in message


@pytest.mark.parametrize(
    "arguments", [[], ["_ er", "--sentences", "a.txt"], ["_ er", "--by", "x"], ["_ er", "--summary"]]
)
def test_probe_takes_a_sentence_or_a_file(command, arguments):
    status, _, message = command("probe", *arguments, "--model", "absent")
    assert status == 1 and "--sentences" in message


def test_count_sums_up_a_row_per_group(command, tmp_path):
    rows = [("han han hun mann kvinne", 1)] * 3 + [("han hun", 1)] * 3 + [("han hun hun", 2)]
    path = saved(tmp_path, pd.DataFrame(rows, columns=["text", "year"]).to_csv(index=False))
    output = command("count", path, "--language", "no", "--by", "year", "--summary", "--format", "csv")[1]
    table = pd.read_csv(io.StringIO(output))
    assert list(table)[:4] == ["year", "value", "low", "high"]
    assert list(table.value) == pytest.approx([12 / 9, 1 / 2]) and list(table.pronoun_ratio) == [1.5, 0.5]
    assert 1 <= table.low[0] < 12 / 9 < table.high[0] <= 1.5
