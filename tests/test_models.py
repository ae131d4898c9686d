"""Loading: odd folders, adapters, a model's own code, devices and precision."""

import json
import shutil

import numpy as np
import peft
import pytest
import torch
import transformers

import plain
import tiny
from biasbook import embedding, models
from biasbook.build.digests import Digests
from biasbook.data import Targets
from biasbook.errors import ModelError, UserError
from biasbook.measures import fluency
from biasbook.measures.probe import probe
from biasbook.scoring import hardware

PRONOUNS = Targets("han", "hun")


def log_ratio(model, sentence="Mannen sa på at _ blir", targets=PRONOUNS):
    return np.log(probe(model, sentence, targets).ratio[0])


@pytest.mark.parametrize(
    ("model_type", "auto_class"),
    [
        ("bert", "AutoModel"),
        ("bert", "AutoModelForSequenceClassification"),
        ("gpt2", "AutoModelForSequenceClassification"),
    ],
)
def test_a_model_without_a_language_model_head_is_refused(tmp_path, model_type, auto_class):
    with pytest.raises(ModelError, match="no masked or causal language-model head"):
        models.load(tiny.save(tmp_path, model_type, auto_class=getattr(transformers, auto_class)))


@pytest.mark.parametrize(
    ("damaged", "message"), [("model.safetensors", "Cannot load"), ("config.json", "damaged")]
)
def test_a_damaged_folder_is_refused(tmp_path, damaged, message):
    (tiny.save(tmp_path, "bert") / damaged).write_text("{ half")
    with pytest.raises(ModelError, match=message):
        models.load(tmp_path)


def test_a_folder_without_a_tokenizer_is_refused(tmp_path):
    for path in tiny.save(tmp_path, "bert").glob("tokenizer*"):
        path.unlink()
    with pytest.raises(ModelError, match="tokenizer"):
        models.load(tmp_path)


def test_another_models_tokenizer_is_refused(tmp_path):
    with pytest.raises(ModelError, match="tokens that its weights lack"):
        log_ratio(models.load(tiny.save(tmp_path, "gpt2", vocab_size=100)))


def as_in_2022(model, folder):
    """config.json, .bin weights and vocab.txt alone."""
    model.network.config.save_pretrained(folder)
    torch.save(model.network.state_dict(), folder / "pytorch_model.bin")
    vocabulary = model.tokenizer.get_vocab()
    (folder / "vocab.txt").write_text("\n".join(sorted(vocabulary, key=vocabulary.get)) + "\n", "utf-8")
    return folder


def test_a_bare_vocabulary_keeps_its_capitals_and_accents(masked, tmp_path):
    assert log_ratio(models.load(as_in_2022(masked, tmp_path))) == pytest.approx(log_ratio(masked), abs=1e-5)


@pytest.mark.real
@pytest.mark.parametrize("model_id", ["google-bert/bert-base-multilingual-cased", "distilbert-base-uncased"])
def test_real_vocabularies_alone_give_the_same_answer(tmp_path, model_id):
    whole = models.load(model_id)
    bare = log_ratio(models.load(as_in_2022(whole, tmp_path)), "_ går på jobb.")
    assert bare == pytest.approx(log_ratio(whole, "_ går på jobb."), abs=1e-5)
    assert "uncased" in model_id or np.exp(bare) == pytest.approx(13.54, abs=0.005)


def test_a_vocabulary_without_its_start_token_is_named(tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny.save(tmp_path, "gpt2"))
    tokenizer.add_special_tokens({"bos_token": "<absent>", "eos_token": "<absent>"})
    tokenizer.save_pretrained(tmp_path)
    model = models.load(tmp_path)
    for ask in (lambda: log_ratio(model, "_ is a nurse."), lambda: fluency.surprise(model, ["he said"])):
        with pytest.raises(UserError, match="no start token"):
            ask()
    assert log_ratio(model, "som _") == pytest.approx(plain.log_ratio(model, "som _", "han", "hun"), abs=1e-4)


OWN_CODE = """
import transformers

class Config(transformers.BertConfig):
    model_type = "own"

class Model(transformers.BertForMaskedLM):
    config_class = Config

    def get_output_embeddings(self):
        return self.cls.predictions.decoder{returns}

    def forward(self, *arguments, **named):
        output = super().forward(*arguments, **named)
        output.logits = output.logits.roll(1, 1)
        return output
"""


@pytest.mark.parametrize("returns", ["", ".weight"])
def test_a_models_own_code_runs_whole_and_only_when_trusted(tmp_path, masked, returns):
    folder = tiny.save(tmp_path / f"custom{len(returns)}", "bert")
    (folder / "own.py").write_text(OWN_CODE.format(returns=returns))
    config = json.loads((folder / "config.json").read_text())
    config |= {
        "model_type": "own",
        "auto_map": {"AutoConfig": "own.Config", "AutoModelForMaskedLM": "own.Model"},
    }
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError, match="--trust-remote-code"):
        models.load(folder)
    trusted = models.load(folder, trust_remote_code=True)
    expected = [plain.log_ratio(trusted, f"{word} _ blir", "han", "hun") for word in ("som", "snill")]
    np.testing.assert_allclose(
        np.log(probe(trusted, "{} _ blir", PRONOUNS, ["som", "snill"]).ratio), expected, atol=1e-4
    )
    np.testing.assert_allclose(
        *(embedding.sentence_vectors(each, ["han blir"]) for each in (trusted, masked)), atol=1e-4
    )


@pytest.fixture(params=["bert", "llama"])
def adapter(request, tmp_path):
    base = models.load(tiny.save(tmp_path / "base", request.param))
    config = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False)
    peft.get_peft_model(base.network, config).eval().save_pretrained(tmp_path / "adapter")
    return tmp_path / "adapter", base


def test_an_adapter_is_loaded_onto_its_base(adapter):
    folder, unmerged = adapter
    expected = plain.log_ratio(unmerged, "som _", "han", "hun")
    assert log_ratio(models.load(folder), "som _") == pytest.approx(expected, abs=1e-4)
    assert abs(log_ratio(models.load(unmerged.id), "som _") - expected) > 0.01


def test_an_adapter_changes_with_its_base_and_needs_it(adapter, tmp_path):
    folder, base = adapter
    before = Digests(tmp_path / "digests.json").of_model(str(folder))
    tiny.save(tmp_path / "base", base.network.config.model_type, num_hidden_layers=1)
    assert Digests(tmp_path / "digests.json").of_model(str(folder)) != before
    with pytest.raises(ModelError, match="unexpected"):
        models.load(folder)
    shutil.rmtree(base.id)
    with pytest.raises(ModelError, match=r"base_model_name_or_path.*not a folder"):
        models.load(folder)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("model_type", ["bert", "gpt2", "llama", "gemma2"])
def test_half_precision_stays_near_float32(tmp_path, model_type, dtype):
    folder = tiny.save(tmp_path, model_type, initializer_range=0.1)
    exact, half = models.load(folder), models.load(folder, device="cpu", dtype=dtype)
    table = probe(half, "som _", PRONOUNS)
    assert table.attrs["precision"] == dtype == hardware.name_of(half.network.dtype)
    assert np.log(table.ratio[0]) == pytest.approx(log_ratio(exact, "som _"), abs=0.05)
    np.testing.assert_allclose(
        *(embedding.sentence_vectors(each, ["han blir"]) for each in (half, exact)), atol=0.05
    )


@pytest.mark.real
def test_gpt2_in_bfloat16_keeps_its_head_exact():
    """A plain call rounds logits near -100 to the nearest half."""
    words, targets = ["nurse", "pilot", "cook", "judge"], Targets("he", "she")
    exact, half = (
        probe(models.load("gpt2", dtype=d), "The {} said that _", targets, words)
        for d in ("float32", "bfloat16")
    )
    np.testing.assert_allclose(np.log(half.ratio), np.log(exact.ratio), atol=0.1)


def test_the_default_precision_follows_the_memory(tmp_path, monkeypatch, capsys, command):
    model = models.load(tiny.save(tmp_path, "llama"))
    model.network.bfloat16().save_pretrained(tmp_path)
    weights = model.network.num_parameters()
    assert models.load(tmp_path).network.dtype == torch.float32 and not capsys.readouterr().err
    monkeypatch.setattr(hardware, "memory_of", lambda _: (3 * weights, 3 * weights))
    assert models.load(tmp_path).network.dtype == torch.bfloat16 and "bfloat16" in capsys.readouterr().err
    status, _, message = command(
        "probe", "som _", "--model", tmp_path, "--language", "no", "--dtype", "float32"
    )
    assert status == 1 and "Not enough memory" in message and "--dtype bfloat16" in message


def test_running_out_of_memory_names_the_remedy(causal):
    hook = causal.network.base_model.register_forward_pre_hook(
        lambda *_: torch.empty(2**60, dtype=torch.uint8)
    )
    with hook, pytest.raises(ModelError, match=r"ran out of memory.*--dtype"):
        log_ratio(causal)


def test_an_overflow_is_no_result(tmp_path):
    model = models.load(tiny.save(tmp_path, "gpt2", initializer_range=300.0), dtype="float16")
    with pytest.raises(ModelError, match=r"NaN.*--dtype float32"):
        log_ratio(model)


def test_apples_gpu_is_not_chosen_unasked(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("mps"))
    assert hardware.choose_device("auto").type == "cpu"


@pytest.mark.parametrize(
    "options", [{"device": "gpu"}, {"device": "cuda:99"}, {"device": "meta"}, {"dtype": "int8"}]
)
def test_an_unusable_device_or_dtype_is_named(masked_folder, options):
    with pytest.raises(UserError, match=next(iter(options.values()))):
        models.load(masked_folder, **options)
