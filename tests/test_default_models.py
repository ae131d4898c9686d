"""The default book with tiny stand-ins for NorBERT and NB-BERT, laid out as their repositories were in 2022."""

import pandas as pd
import pytest
import torch
import transformers

import tiny
from biasbook.build.copying import copy_book
from conftest import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def book(tmp_path, monkeypatch):
    """A copy whose list of models has folders in place of the Hub's ids. GPT-2 is left out, to save time."""
    copy_book(ROOT, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BIASBOOK_DATA", str(tmp_path / "no data"))
    listing = pd.read_csv("data/models.csv", dtype=str).query("name != 'GPT-2'")
    for seed, name in enumerate(["mBERT", "NorBERT", "NB-BERT"]):
        listing.loc[listing.name == name, "id"] = str(folder := tiny.save(tmp_path / name, "bert", seed=seed))
        network = transformers.AutoModelForMaskedLM.from_pretrained(folder)
        with torch.no_grad():  # Both pronouns must be among the top five, for the thesis's protocol.
            network.get_output_embeddings().bias[tiny.wordpiece().convert_tokens_to_ids(["han", "hun"])] += 20
        torch.save(network.state_dict(), folder / "pytorch_model.bin")
        vocabulary = tiny.wordpiece().get_vocab()
        (folder / "vocab.txt").write_text("\n".join(sorted(vocabulary, key=vocabulary.get)), "utf-8")
        for path in [folder / "model.safetensors", *folder.glob("tokenizer*")]:
            path.unlink()
    listing.to_csv("data/models.csv", index=False)
    return tmp_path


def test_both_stand_ins_reach_the_replication_table_and_nb_bert_is_trained(book, command):
    minor = "background", "related_work", "occupations", "benchmarks", "gender_subspace", "hans_and_hanna"
    minor += "corpus_counts", "datasets", "report_card", "introduction", "playground", "conclusion"
    skips = [part for name in minor for part in ("--skip", name)]
    status, _, messages = command("build", *skips, "-p", "steps", "2", "-p", "subset", "4")
    assert status == 0, messages
    assert {path.name.partition("---")[0] for path in book.glob("_build/models/*")} == {"NB-BERT"}
    assert all(
        path.with_name("README.md").exists() for path in book.glob("_build/models/*/adapter_config.json")
    )
    table = pd.read_csv(book / "_build/results/book/evaluation/replication.csv")
    rows = table[(table.source == "Table 6.8") & table.figure.str.startswith("male")]
    assert set(rows.model) >= {"NorBERT", "NB-BERT"} and "not run" not in set(rows.verdict)
    assert "NB-BERT is trained in its place" in (book / "_build/html/fine_tuning.html").read_text("utf-8")
