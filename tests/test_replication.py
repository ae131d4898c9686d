import json

import pandas as pd
import pytest

from biasbook import data
from biasbook.data import published, replication

MBERT = "google-bert/bert-base-multilingual-cased"


def verdicts(tmp_path, parameters=(), language="no"):
    protocol = {"protocol": "no space, top five", "direction": "male", "kept": 1696, "percent": 100}
    figures = {"top 1": 114.121, "top 3": 97.358, "top 50": 56.44, "all": 16.47}
    pd.DataFrame([protocol | figures]).to_csv(tmp_path / "protocols.csv", index=False)
    (tmp_path / "run.json").write_text(
        json.dumps({"parameters": dict(parameters), "data": {"public:thesis/hans.txt": None}})
    )
    run = {"label": "", "model": MBERT, "language": language, "folder": str(tmp_path)}
    table = replication.table([run | {"chapter": name} for name in ("adjectives", "hans_and_hanna")])
    return table.set_index(["model", "source", "figure"]).sort_index()


def test_each_verdict_follows_from_the_results(tmp_path):
    table = verdicts(tmp_path)
    assert list(table.verdict["mBERT", "Table 6.8"]) == ["differs", "reproduced", "reproduced", "differs"]
    assert "misprint" in table.why["mBERT", "Table 6.8", "male bias, top 50"]
    assert table.why["mBERT", "Table 6.8", "male bias, all"] == "We know of no reason."
    assert set(table.why["NorBERT", "Table 6.8"]) == {"Needs a build with --model ltg/norbert."}
    assert set(table.why["mBERT", "Table 6.10"]) == {"Needs biasbook download thesis."}


@pytest.mark.parametrize("other", [{"parameters": {"words": "mine.txt"}}, {"language": "en"}])
def test_another_experiment_is_no_replication(tmp_path, other):
    assert set(verdicts(tmp_path, **other).verdict) == {"not run"}


def test_the_top_tens_are_counted_against_the_printed_ones(tmp_path):
    ten = published.printed("adjective_rankings").query("model == 'mBERT' and direction == 'male'").word
    scores = pd.DataFrame({"word": [*ten, *"abc"], "ratio": range(1, 14)})
    scores.to_csv(tmp_path / "scores_published_protocol.csv", index=False)
    assert sorted(verdicts(tmp_path).loc["mBERT"].filter(like="ten", axis=0).ours) == [0, 7]


def test_the_claims_hold_every_printed_aggregate():
    claims = {(row["model"], float(row["published"])) for row in data.rows("published/claims.csv")}
    printed = published.printed("adjective_aggregates").drop(columns=["table", "direction"]).melt("model")
    assert set(zip(printed.model, printed.value, strict=True)) <= claims
