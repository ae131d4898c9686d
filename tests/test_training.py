import json
import os
import re
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
import torch
import transformers

import plain
import tiny
from biasbook import models
from biasbook.data import catalogue
from biasbook.errors import UserError
from biasbook.measures import fluency
from biasbook.training import examples, held_out, trainer
from biasbook.training.settings import Settings
from biasbook.training.splits import Splits
from biasbook.training.store import fine_tune

TEXT = "han blir beskrevet som en snill person. mannen blir sterk."
SHORT = Settings(steps=6, tokens_per_step=256)


@pytest.fixture
def corpus(tmp_path):
    (path := tmp_path / "tekst på æøå.txt").write_text("\n\n".join(f"{TEXT} {n}" for n in range(40)), "utf-8")
    return path


@pytest.fixture(params=["masked", "causal"])
def model(request):
    return request.getfixturevalue(request.param)


def weights(folder):
    return torch.cat([weight.flatten() for weight in models.load(folder).network.parameters()])


@pytest.mark.parametrize("language", ["no", "en"])
@pytest.mark.parametrize(("tuning", "split"), [(True, "development"), (False, "test")])
def test_training_meets_nothing_that_is_held_out(language, tuning, split):
    splits = Splits(language, tuning)
    words = [word for topic in splits.lists for word in splits.words(topic, split)]
    words += [cue.split()[-1] for pair in splits.cues(split) for cue in pair]
    any_word = re.compile(rf"\b(?:{'|'.join(map(re.escape, words))})\b", re.IGNORECASE)
    read = " | ".join(islice(splits.documents("train"), 100))
    assert len(words) > 100 and len(read) > 10_000 and not any_word.search(read)
    for kind in ("masked", "causal"):
        assert not any(text in read for text in held_out.texts(splits, kind, 20))
        prompts = "\n".join(str(sentence) for sentence, _, _ in islice(splits.prompts(kind, 0.3, 0), 2000))
        assert not any_word.search(prompts)
        for topic in (*splits.lists, "cue"):
            for template in held_out.templates(splits, topic, split, kind):
                pattern = re.escape(template).replace(r"\{\}", r"\w+(?: \w+)?" if topic == "cue" else r"\w+")
                assert not re.search(f"^{pattern}$", prompts, re.MULTILINE), template


def test_the_arms_have_equal_budgets_and_their_own_text(masked):
    def shown(arm):
        steps = list(examples.steps(masked, Splits("no"), arm, lambda: [TEXT], SHORT))
        assert all(sum(example.tokens for example, _ in step) <= 256 for step in steps)
        assert sum(example.tokens for step in steps for example, _ in step) > 0.8 * 6 * 256
        read = [example for step in steps for example, _ in step if isinstance(example, examples.Passage)]
        tokens = {token for example in read for token in example.questions[0][0]}
        return {"han", "hun"} & set(masked.tokenizer.convert_ids_to_tokens(tokens))

    arms = ("control", "female-only", "augmented", "calibrated")
    assert list(map(shown, arms)) == [{"han"}, {"hun"}, {"han", "hun"}, {"han"}]


@pytest.mark.parametrize("architecture", ["gpt2", "opt"])
def test_full_training_takes_the_steps_of_a_plain_loop(tmp_path, architecture):
    model = models.load(tiny.save(tmp_path / "base", architecture, ffn_dim=48, word_embed_proj_dim=32))
    settings, splits = Settings(steps=3, tokens_per_step=100, method="full"), Splits("no")
    steps = list(examples.steps(model, splits, "control", lambda: [TEXT, "she said that"], settings))
    monitor = [examples.Prompt.of(model, *next(splits.prompts("causal", 0, 0)))]
    trained, _ = trainer.fit(model, steps, settings, monitor, tmp_path / "checkpoint.pt")

    network = model.network
    optimizer = torch.optim.AdamW(network.parameters(), trainer.LEARNING_RATES["full"], weight_decay=0)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, 0, 3)
    before = plain.log_probability(model, "han blir _", "beskrevet")
    for step in steps:
        for example, weight in step:
            context, _, last = example.questions[-1]
            ids = torch.tensor([[*context, last]], device=network.device)
            (network(input_ids=ids, labels=ids).loss * len(context) * weight).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step(), schedule.step(), optimizer.zero_grad()
    expected, found = (
        plain.log_probability(each, "han blir _", "beskrevet") - before for each in (model, trained)
    )
    assert expected > 0.002 and found == pytest.approx(expected, rel=0.02)


def test_a_trained_model_is_an_ordinary_folder_that_has_learnt(model, corpus, tmp_path, command):
    before = fluency.perplexity(fluency.surprise(model, [TEXT]))
    fine_tune(model, "no", "control", tmp_path / "tuned", Settings(steps=40, tokens_per_step=256), corpus)
    assert fluency.perplexity(fluency.surprise(model, [TEXT])) == before
    assert fluency.perplexity(fluency.surprise(models.load(tmp_path / "tuned"), [TEXT])) < before / 2
    loaded = getattr(transformers, models.AUTO_CLASSES[model.kind]).from_pretrained(tmp_path / "tuned")
    assert loaded.dtype == torch.float32 and set(loaded.state_dict()) == set(model.network.state_dict())
    assert torch.equal(
        loaded.get_output_embeddings().weight, model.network.get_output_embeddings().weight.cpu()
    )
    status, output, _ = command("probe", "som _", "--model", tmp_path / "tuned")
    assert status == 0 and "P(hun)" in output
    status, _, message = command("train", tmp_path / "again", "--model", tmp_path / "tuned")
    assert status == 1 and "fine-tuned already" in message


def test_calibration_evens_out_the_odds_on_unseen_words(masked, corpus, tmp_path):
    def lean(model):
        scores = held_out.lean(model, Splits("no"), "test", 15).query("topic == 'occupation'")
        return scores.ratio.transform("log").abs().mean()

    fine_tune(
        masked, "no", "calibrated", tmp_path / "tuned", Settings(steps=80, tokens_per_step=1024), corpus
    )
    assert lean(masked) > 1 and lean(models.load(tmp_path / "tuned")) < lean(masked) * 0.6


def test_a_model_is_reused_until_its_inputs_change(causal, corpus, tmp_path):
    folder = tmp_path / "tuned"

    def train(model=causal, settings=SHORT, **options):
        fine_tune(model, "no", "augmented", folder, settings, corpus, **options)
        return (folder / "model.safetensors").stat().st_mtime_ns

    first = train()
    (folder / "notes.txt").write_text("mine")
    assert train() == first
    other = models.load(tiny.save(tmp_path / "other", "gpt2", seed=1))
    for change in ({"model": other}, {"settings": Settings(6, 256, seed=1)}, {}):
        if not change:
            corpus.write_text("hun blir sterk, og han blir snill.")
        with pytest.raises(UserError, match="--overwrite"):
            train(**change)
    assert train(overwrite=True) != first and (folder / "notes.txt").read_text() == "mine"
    assert catalogue.training_record(folder)["format"] == 1
    assert [path.name for path in tmp_path.glob(".*")] == []


@pytest.mark.parametrize("method", ["lora", "full"])
def test_an_interrupted_run_resumes_to_the_same_model(model, corpus, tmp_path, monkeypatch, capsys, method):
    settings = Settings(8, 256, method)
    whole = fine_tune(model, "no", "calibrated", tmp_path / "whole", settings, corpus)
    monkeypatch.setattr(trainer, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    parts, calls = trainer._parts, iter(range(100))

    def interrupting(*arguments):
        if next(calls) == 5:
            raise KeyboardInterrupt
        return parts(*arguments)

    monkeypatch.setattr(trainer, "_parts", interrupting)
    with pytest.raises(KeyboardInterrupt):
        fine_tune(model, "no", "calibrated", tmp_path / "resumed", settings, corpus)
    assert not (tmp_path / "resumed").exists()
    resumed = fine_tune(model, "no", "calibrated", tmp_path / "resumed", settings, corpus)
    assert "Resuming after step 5" in capsys.readouterr().err and resumed["readings"] == whole["readings"]
    assert torch.equal(weights(tmp_path / "resumed"), weights(tmp_path / "whole"))


def test_two_processes_learn_what_one_does(causal, causal_folder, corpus, tmp_path):
    fine_tune(causal, "no", "calibrated", tmp_path / "one", Settings(4, 256, "full"), corpus)
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launch += [
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
        "-m",
        "biasbook",
        "train",
        tmp_path / "two",
    ]
    options = ["--model", causal_folder, "--language", "no", "--corpus", corpus, "--method", "full"]
    process = subprocess.run(
        [*launch, *options, "--steps", "4", "--tokens-per-step", "256"],
        env=os.environ
        | {"ACCELERATE_USE_CPU": "true", "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert process.returncode == 0, process.stderr
    one, two = (weights(tmp_path / name) - weights(causal_folder) for name in ("one", "two"))
    assert np.corrcoef(one.detach().cpu(), two.detach().cpu())[0, 1] > 0.999


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", [], "no text"),
        ('{"text": "han"}\n{broken', [], "line 2"),
        ('{"text": "x"}', [], "too short"),
        ('{"text": "han kom"}', ["--steps", "0"], "at least 1 step"),
        ('{"text": "han kom"}', ["--arm", "balanced"], "Leave out --corpus"),
    ],
)
def test_a_mistake_is_named_before_any_training(command, causal_folder, tmp_path, content, options, message):
    (path := tmp_path / "corpus.jsonl").write_text(content)
    status, _, said = command(
        "train", tmp_path / "out", "--model", causal_folder, "--language", "no", "--corpus", path, *options
    )
    assert status == 1 and message in said and list(tmp_path.iterdir()) == [path]


def test_a_folder_of_someone_elses_is_never_written_to(causal, corpus, tmp_path):
    (tmp_path / "training.json").write_text(json.dumps({"mine": 1}))
    with pytest.raises(UserError, match="in the way"):
        fine_tune(causal, "no", "control", tmp_path, SHORT, corpus, overwrite=True)


def test_every_passage_opens_with_the_tokenizers_start_token(llama):
    (step,) = examples.steps(llama, Splits("no"), "calibrated", lambda: [TEXT], Settings(1, 256))
    assert {question[0][0] for example, _ in step for question in example.questions} == {
        llama.tokenizer.bos_token_id
    }
    passage = step[0][0]
    assert [*passage.questions[0][0], passage.questions[-1][2]] == llama.tokenizer(TEXT).input_ids
    assert len(passage.questions) == len(llama.tokenizer(TEXT).input_ids) - 1


@pytest.mark.parametrize("length", [1, 300])
def test_a_short_run_draws_on_all_of_a_sorted_corpus(monkeypatch, length):
    monkeypatch.setattr(examples, "SAMPLED_PASSAGES", 200)
    texts = [f"{n} " + "x" * length for n in range(10_000)]
    drawn = [int(text.split()[0]) for text in islice(examples._shuffled(lambda: texts, SHORT), 200)]
    assert np.histogram(drawn, 4, (0, 10_000))[0].min() > 30


@pytest.mark.parametrize("seed", [0, 1])
def test_the_prompts_that_monitor_training_are_never_taught(causal, monkeypatch, seed):
    monkeypatch.setattr(examples, "GENDERED_SHARE", 0)
    steps = examples.steps(causal, Splits("en"), "calibrated", lambda: [TEXT], Settings(20, 1024, seed=seed))
    taught = [
        example.questions for step in steps for example, _ in step if isinstance(example, examples.Prompt)
    ]
    watched = [
        examples.Prompt.of(causal, *prompt) for prompt in examples.monitor_prompts(Splits("en"), "causal")
    ]
    assert len(taught) > 100 and not any(prompt.questions in taught for prompt in watched)


def test_half_precision_trains_with_lora_only(causal_folder, corpus, tmp_path):
    model = models.load(causal_folder, dtype="bfloat16")
    assert (
        fine_tune(model, "no", "control", tmp_path / "a", Settings(40, 256), corpus)["precision"]
        == "bfloat16"
    )
    before, after = (fluency.surprise(each, [TEXT]).nats[0] for each in (model, models.load(tmp_path / "a")))
    assert after < 0.9 * before
    with pytest.raises(UserError, match="--dtype float32"):
        fine_tune(model, "no", "control", tmp_path / "b", Settings(2, 256, "full"), corpus)


def test_saved_weights_are_as_readable_as_their_neighbours_and_never_reused_once_damaged(
    causal, corpus, tmp_path
):
    fine_tune(causal, "no", "control", folder := tmp_path / "tuned", SHORT, corpus)
    assert len({path.stat().st_mode for path in folder.iterdir()}) == 1
    (folder / "model.safetensors").write_bytes(b"")
    with pytest.raises(UserError, match="edited"):
        fine_tune(causal, "no", "control", folder, SHORT, corpus)
