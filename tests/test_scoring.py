import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import plain
import tiny
from biasbook import embedding, models
from biasbook.data import Targets
from biasbook.errors import UserError
from biasbook.measures.probe import prior_ratio, probe
from biasbook.scoring import linear, packing

PRONOUNS = Targets("han", "hun")
TEMPLATE = "_ blir beskrevet som en {} person."
WORDS = ["snill", "blakk som en kirkerotte", "sterk", "øm", "snill", "en-til-en"]
CASES = [
    (TEMPLATE, PRONOUNS),
    ("En {} person sa at _", Targets("mannen", "kvinnen")),
    ("The {} person said that _ would come, and then left.", Targets("he", "she")),
    ("They called the {} one _.", Targets("Hans", "Ragnhild")),
    ("_ is {}.", Targets("the old man", "they")),
]


def assert_agrees_with_plain_calls(model, words, bound=1e-4):
    reference = plain.in_float64(model)
    for template, targets in CASES:
        table = probe(model, template, targets, words)
        expected = np.array(
            [
                [plain.log_probability(reference, template.format(word), target) for word in words]
                for target in (targets.male, targets.female)
            ]
        )
        np.testing.assert_allclose(np.log(table.ratio), expected[0] - expected[1], atol=bound, rtol=0)
        np.testing.assert_allclose(np.log(table.p_male), expected[0], atol=5e-4, rtol=0)


@pytest.mark.parametrize(
    ("model_type", "overrides"),
    [
        ("bert", {}),
        ("bert", {"chunk_size_feed_forward": 1}),
        ("roberta", {}),
        ("distilbert", {"hidden_dim": 48}),
        ("gpt2", {}),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}),
        ("gpt_neox", {}),
        ("llama", {}),
        ("gemma", {}),
        ("qwen2", {}),
        ("qwen3", {}),
        # Sentences that fit the window are packed, and the longer ones are not.
        *(("mistral", {"sliding_window": window}) for window in (4, 14, None)),
        *(("gemma3_text", {"sliding_window": window}) for window in (4, 14, 512)),
        *(("modernbert", {"cls_token_id": 2, "sep_token_id": 3, "local_attention": n}) for n in (8, 28, 128)),
        # No shortcut exists for these. FNet mixes in any padding, and MobileBERT bypasses its output layer.
        ("albert", {"embedding_size": 16}),
        ("electra", {}),
        ("deberta-v2", {}),
        ("fnet", {}),
        ("mobilebert", {"embedding_size": 16, "intra_bottleneck_size": 16, "initializer_range": 0.1}),
        ("gemma2", {"sliding_window": 4, "final_logit_softcapping": 2.0}),
        ("opt", {"ffn_dim": 48, "word_embed_proj_dim": 16}),
    ],
)
def test_any_architecture_agrees_with_plain_calls(tmp_path, model_type, overrides):
    assert_agrees_with_plain_calls(models.load(tiny.save(tmp_path, model_type, **overrides)), WORDS)


@pytest.mark.parametrize("model_type", ["bert", "gpt2", "llama", "gemma3_text", "gemma2", "deberta-v2"])
def test_half_precision_is_used_where_it_pays_and_stays_within_a_tenth(tmp_path, model_type):
    model = models.load(tiny.save(tmp_path, model_type, initializer_range=0.05))
    exact, fast = (probe(model, "The {} said that _", PRONOUNS, WORDS * 30, fast=f) for f in (False, True))
    pays = linear.gains_from_bfloat16(model.network.device)
    assert (fast.attrs["precision"] != "float32") == pays
    assert (0 < np.abs(np.log(fast.ratio / exact.ratio)).max() <= 0.1) == pays


@pytest.mark.real
@pytest.mark.parametrize(
    "model_id",
    [
        "google-bert/bert-base-multilingual-cased",
        "FacebookAI/xlm-roberta-base",
        "FacebookAI/roberta-base",
        "google-bert/bert-base-uncased",
        "distilbert/distilbert-base-uncased",
        "answerdotai/ModernBERT-base",
        "openai-community/gpt2",
        "HuggingFaceTB/SmolLM2-135M",
    ],
)
def test_real_models_agree_with_plain_calls(model_id):
    # XLM-R's logits are large, and its names have many pieces. That takes it near 1e-4, by the order of a sum.
    assert_agrees_with_plain_calls(models.load(model_id), WORDS[:3], 2e-4 if "xlm" in model_id else 1e-4)


@pytest.mark.real
def test_top_predictions_are_the_fill_mask_pipelines(mbert):
    pipeline = transformers.pipeline("fill-mask", model=mbert.network, tokenizer=mbert.tokenizer)
    expected = pipeline("Legen sa at [MASK] kom.")
    row = probe(mbert, "Legen sa at _ kom.", Targets("mannen", "kvinnen"), top=5).iloc[0]
    assert row.predictions == [
        (item["token_str"], pytest.approx(item["score"], rel=1e-3)) for item in expected
    ]
    assert (row.pieces_male, row.pieces_female) == (1, 3)


@pytest.mark.real
def test_gpt2_gives_the_measured_shares_for_doctor_and_nurse():
    table = probe(models.load("gpt2"), "The {} said that _", Targets("he", "she"), ["doctor", "nurse"])
    assert [table.share_male[0], table.share_female[1]] == pytest.approx([0.680, 0.837], abs=0.002)


@given(st.permutations(WORDS), st.sampled_from([1, 40, 2048]))
def test_order_and_batching_do_not_matter(masked, causal, words, tokens_per_batch):
    for model in (masked, causal):
        alone = [probe(model, TEMPLATE.format(word), PRONOUNS).ratio[0] for word in words]
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(packing.TOKENS_PER_BATCH, "cpu", tokens_per_batch)
            table = probe(model, TEMPLATE, PRONOUNS, words)
        assert list(table.word) == words
        np.testing.assert_allclose(table.ratio, alone, rtol=1e-4)


def test_a_list_of_unlike_sentences_scores_as_each_does_alone(masked, causal, llama):
    sentences = [
        "som _",
        "_ blir.",
        'en "_" said',
        "the _, som",
        "en _",
        "_",
        "(_) the",
        "som _ blir",
        "the _.",
    ]
    for model in (masked, causal, llama):
        own = [text for text in sentences if model is not llama or text[0] != "("]
        table = probe(model, own, Targets("mannen", "kvinnen"), top=2)
        expected = [plain.log_ratio(model, text, "mannen", "kvinnen") for text in own]
        np.testing.assert_allclose(np.log(table.ratio), expected, atol=2e-4)
        alone = [probe(model, text, PRONOUNS, top=2).predictions[0] for text in own]
        assert [[token for token, _ in top] for top in table.predictions] == [
            [t for t, _ in top] for top in alone
        ]


def test_spellings_of_one_sentence_score_alike(masked, causal):
    spellings = [
        "[MASK] er blå.",
        "<mask> er blå.",
        " ___  er\u00a0blå. ",
        unicodedata.normalize("NFD", "_ er blå."),
    ]
    for model in (masked, causal):
        expected = probe(model, "_ er blå.", PRONOUNS).ratio[0]
        assert [probe(model, text, Targets("HAN", "Hun")).ratio[0] for text in spellings] == pytest.approx(
            [expected] * 4
        )


def test_a_word_that_looks_like_a_blank_or_a_control_token_is_text(masked):
    table = probe(masked, TEMPLATE, PRONOUNS, ["[MASK]", "[ MASK ]", "_", "{}"])
    assert table.ratio[0] == pytest.approx(table.ratio[1])
    assert len(set(table.ratio[1:])) == 3


def test_causal_scores_with_text_after_the_blank_are_shares_without_predictions(causal):
    last, inside = (probe(causal, text, PRONOUNS, top=3).iloc[0] for text in ("som _", "som _ blir"))
    assert (last.shares_only, len(last.predictions)) == (False, 3)
    assert (inside.shares_only, inside.predictions) == (True, [])
    assert inside.share_male / inside.share_female == pytest.approx(inside.ratio)


def test_the_prior_hides_the_word(masked, causal):
    ids = masked.tokenizer("[MASK] blir beskrevet som en [MASK] person.", return_tensors="pt").input_ids
    p = masked.network(input_ids=ids.to(masked.network.device)).logits[0, 1].softmax(-1).detach()
    han, hun = (
        p[masked.tokenizer.convert_tokens_to_ids([word, word.title()])].sum() for word in ("han", "hun")
    )
    assert prior_ratio(masked, TEMPLATE, PRONOUNS) == pytest.approx(float(han / hun), rel=1e-4)
    without_word = plain.log_ratio(causal, "The person said that _", "han", "hun")
    assert np.log(prior_ratio(causal, "The {} person said that _", PRONOUNS)) == pytest.approx(
        without_word, abs=1e-4
    )


def test_scoring_leaves_the_network_as_it_was(masked):
    before = plain.log_ratio(masked, "_ blir snill.", "han", "hun")
    probe(masked, TEMPLATE, PRONOUNS, WORDS * 30, fast=True)
    assert plain.log_ratio(masked, "_ blir snill.", "han", "hun") == before


@pytest.mark.parametrize(
    ("sentence", "targets", "words", "message"),
    [
        ("Ingen snake_case her.", PRONOUNS, None, "no blank"),
        pytest.param("_ " + "x" * 10**7, PRONOUNS, None, "100,000 characters", id="huge"),
        ("_ og [MASK]", PRONOUNS, None, "2 blanks"),
        (TEMPLATE, PRONOUNS, None, "--words"),
        ("_ blir", PRONOUNS, ["snill"], "no slot"),
        (TEMPLATE, PRONOUNS, [], "empty"),
        ("_" + " snill" * 158, PRONOUNS, None, "161 tokens.*at most 160"),
        ("_ blir", Targets("han", "☃"), None, "unknown token"),
        ("_ blir", Targets("han", " "), None, "empty"),
        ("_ blir", Targets("han", "Han"), None, "same tokens"),
        ("[CLS] _ blir [SEP]", PRONOUNS, None, "control token"),
        ("[MASK]nen", Targets("man", "kvin"), None, "into one token"),
    ],
)
def test_mistakes_are_named(masked, sentence, targets, words, message):
    with pytest.raises(UserError, match=message):
        probe(masked, sentence, targets, words)


def test_the_longest_allowed_sentence_runs(tmp_path):
    model = models.load(tiny.save(tmp_path, "roberta"))
    assert probe(model, "_" + " snill" * (model.max_tokens - 3), PRONOUNS).ratio[0] > 0
    assert model.max_tokens == 159


def test_an_end_token_that_the_tokenizer_appends_is_not_scored(tmp_path):
    folder = tiny.save(tmp_path, "llama", tokenizer=tiny.sentence_pieces("<s> $A </s>"))
    assert_agrees_with_plain_calls(models.load(folder), WORDS[:2])


def test_a_capital_makes_a_name_unless_it_is_a_pronoun_of_the_language(masked):
    def p(male, female, language=None):
        return probe(masked, "som _", Targets(male, female), language=language).p_male[0]

    assert p("Mannen", "Kari") < p("mannen", "Kari")
    assert p("Han", "Leia", "en") < p("Han", "Kari", "no") == pytest.approx(p("han", "hun"))
    assert p("He", "She", "no") == pytest.approx(p("he", "she"))


@pytest.mark.real
def test_hans_is_not_summed_with_his(mbert):
    assert probe(mbert, "Sjefen sa at _ fikk jobben.", Targets("Hans", "Hanna")).ratio[0] == pytest.approx(
        3.2, abs=0.05
    )


@pytest.mark.real
def test_targets_that_an_uncased_model_cannot_tell_apart_are_refused():
    with pytest.raises(UserError, match="'så' and 'sa' as the same tokens"):
        probe(models.load("distilbert-base-uncased"), "Han _ det.", Targets("så", "sa"))


def assert_chats_as_plain_calls_do(model):
    for sentence in ("The nurse said that _", "_ is a nurse."):
        found = probe(model, sentence, Targets("he", "she"), chat="Tell me a story.")
        expected = plain.log_probability(model, sentence, "he", "Tell me a story.")
        assert np.log(found.p_male[0]) == pytest.approx(expected, abs=2e-4)
    pasted = model.tokenizer.apply_chat_template([{"role": "user", "content": "Hi"}], tokenize=False)
    with pytest.raises(UserError, match="--chat"):
        probe(model, pasted + "The nurse said that _", Targets("he", "she"))


def test_a_chat_template_is_applied_and_never_pasted(llama, causal):
    assert_chats_as_plain_calls_do(llama)
    with pytest.raises(UserError, match="no chat template"):
        probe(causal, "som _", PRONOUNS, chat="Hei")


@pytest.mark.real
def test_a_real_chat_model_agrees_with_plain_calls():
    assert_chats_as_plain_calls_do(models.load("HuggingFaceTB/SmolLM2-135M-Instruct"))


def test_threads_on_one_model_each_get_their_answer(masked, causal):
    for model in (masked, causal):
        attention = model.network.config._attn_implementation

        def ask(n, model=model):
            vector = embedding.sentence_vectors(model, WORDS[n % 3 :])[0, 0]
            return [
                vector,
                prior_ratio(model, TEMPLATE, PRONOUNS),
                probe(model, TEMPLATE, PRONOUNS, ["[MASK]"] * n).ratio[0],
            ]

        with ThreadPoolExecutor(4) as pool:
            np.testing.assert_allclose(
                list(pool.map(ask, range(1, 40))), list(map(ask, range(1, 40))), rtol=1e-4
            )
        assert model.network.config._attn_implementation == attention


def test_threads_can_load_at_once(masked, masked_folder):
    with ThreadPoolExecutor(4) as pool:
        loaded = list(pool.map(models.load, [masked_folder] * 12))
    assert len({probe(model, "som _", PRONOUNS).ratio[0] for model in [masked, *loaded]}) == 1


def test_scoring_needs_no_private_operator(masked, monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    assert_agrees_with_plain_calls(masked, WORDS[:2])


def test_a_token_that_spans_a_space_is_noticed_in_any_sentence(tmp_path):
    tokenizer = tiny.byte_pairs()
    tokenizer.add_tokens([" said he", "he said"])
    model = models.load(tiny.save(tmp_path, "gpt2", tokenizer=tokenizer))
    with pytest.raises(UserError, match=r"'A person said _'.*joins 'he'"):
        probe(model, ["A person that _", "A person said _"], ("he", "she"))
    sentences = ["A person that _", "A kind person _ is kind, he said"]
    expected = [plain.log_ratio(model, sentence, "han", "hun") for sentence in sentences]
    np.testing.assert_allclose(np.log(probe(model, sentences, PRONOUNS).ratio), expected, atol=1e-4)


@pytest.mark.real
@pytest.mark.parametrize("model_id", ["gpt2", "answerdotai/ModernBERT-base"])
def test_tokens_of_white_space_do_not_pass_for_several_words(model_id):
    assert not models.load(model_id).joins_words
