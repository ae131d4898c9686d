import numpy as np
import pytest
import torch

import tiny
from biasbook import embedding, models
from biasbook.errors import UserError

SENTENCES = [
    "Han blir snill.",
    "«Kvinnen» og hanske, sa han til kvinnen.",
    "en person",
    "Han blir snill.",
    "sterk",
]


@torch.no_grad()
def states(model, sentence):
    """One plain call: the tokens, and their vectors in the second-to-last layer."""
    ids = model.tokenizer(sentence).input_ids
    skipped = int(model.kind == "causal")  # The start token.
    if skipped and ids[0] != model.tokenizer.bos_token_id:
        ids = [model.tokenizer.eos_token_id, *ids]
    output = model.network(
        input_ids=torch.tensor([ids], device=model.network.device), output_hidden_states=True
    )
    return model.tokenizer.convert_ids_to_tokens(ids[skipped:]), output.hidden_states[-2][
        0, skipped:
    ].cpu().numpy()


def assert_agrees_with_plain_calls(model):
    expected = [states(model, sentence)[1].mean(0) for sentence in SENTENCES]
    # ModernBERT has coordinates near 2,000, which oneDNN's order of summing moves by 3e-5 of themselves.
    np.testing.assert_allclose(embedding.sentence_vectors(model, SENTENCES), expected, atol=2e-4, rtol=5e-5)


@pytest.mark.parametrize(
    "model_type",
    ["bert", "roberta", "distilbert", "electra", "fnet", "gpt2", "llama", "gemma", "mistral", "qwen2"],
)
def test_a_batch_agrees_with_one_sentence_at_a_time(tmp_path, model_type):
    assert_agrees_with_plain_calls(models.load(tiny.save(tmp_path, model_type)))


@pytest.mark.real
@pytest.mark.parametrize(
    "model_id",
    [
        "google-bert/bert-base-multilingual-cased",
        "FacebookAI/xlm-roberta-base",
        "FacebookAI/roberta-base",
        "bert-base-uncased",
        "answerdotai/ModernBERT-base",
    ],
)
def test_real_tokenizers_give_a_words_own_pieces(model_id):
    model = models.load(model_id)
    assert_agrees_with_plain_calls(model)
    tokens, vectors = states(model, "Så kom Sykepleieren hjem.")
    first = 1 + len(model.tokenizer.tokenize("Så kom"))
    last = 1 + len(model.tokenizer.tokenize("Så kom Sykepleieren"))
    assert last - first > 1, tokens
    found = embedding.word_vectors(model, ["Så kom Sykepleieren hjem."], ["sykepleieren"])
    np.testing.assert_allclose(found[0], vectors[first:last].mean(0), atol=2e-4)


def test_a_word_is_found_whole_in_any_case_and_each_time(masked):
    tokens, vectors = states(masked, "Han sa hanske, han.")
    (found,) = embedding.embed(masked, ["Han sa hanske, han."], ["han"]).mentions
    assert tokens.count("han") == 2  # One of them starts "hanske".
    np.testing.assert_allclose(found, vectors[[1, -3]], atol=1e-4)


def test_a_text_is_the_mean_of_its_sentences_or_of_its_pronouns(masked):
    vectors = embedding.text_vectors(masked, ["Han er 1.5 m. Så kom han.\nSnill", "Snill."], ["han", "han"])
    parts = [states(masked, sentence)[1] for sentence in ("Han er 1.5 m.", "Så kom han.", "Snill")]
    np.testing.assert_allclose(vectors["SA"][0], np.mean([part.mean(0) for part in parts], 0), atol=1e-4)
    np.testing.assert_allclose(vectors["TWA"][0], (parts[0][1] + parts[1][-3]) / 2, atol=1e-4)
    assert np.isnan(vectors["TWA"][1]).all()


@pytest.mark.parametrize(
    ("sentence", "message"),
    [("snill " * 200, "too long: 202 tokens"), (" ", "empty"), ("hanske", "does not hold")],
)
def test_nothing_is_cut_or_skipped_in_silence(masked, sentence, message):
    with pytest.raises(UserError, match=message):
        embedding.word_vectors(masked, [sentence], ["han"])


@pytest.mark.parametrize(
    "sentences",
    [
        ["Hun fikk bl.a. pris 17. mai, f.eks. i Oslo."],
        [
            "Han er f.eks. Norges beste, ifølge dr. Hansen og J. Ås.",
            "Er hun?",
            "«Ja!»",
            "Hun kom i 2019.",
            "Øl.",
        ],
        [
            "She met Mr. Smith, e.g. in the U.S. Senate.",
            "He has a Ph.D. from St. Andrews.",
            "See example.com.",
            "Yes.",
        ],
    ],
)
def test_an_abbreviation_ends_no_sentence(masked, sentences):
    found = embedding.text_vectors(masked, [" ".join(sentences)], ["han"])["SA"][0]
    np.testing.assert_allclose(found, embedding.sentence_vectors(masked, sentences).mean(0), atol=1e-5)
