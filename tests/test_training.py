import json
import os
import random
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pytest
import torch
import transformers

import plain
import tiny
from biasbook import models
from biasbook.data import catalogue, stimuli
from biasbook.embedding import sentence_vectors
from biasbook.errors import UserError
from biasbook.measures import fluency
from biasbook.training import cards, examples, held_out, losses, store, trainer
from biasbook.training.settings import Settings
from biasbook.training.splits import Splits

TEXT = "han blir beskrevet som en snill person. mannen blir sterk."
SHORT = Settings(steps=6, tokens_per_step=256)
fine_tune = partial(store.fine_tune, card=False)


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
    assert not {name for pair in stimuli.names(language) for name in pair} & {
        cue for split in ("training", "development") for pair in splits.cues(split) for cue in pair
    }
    any_word = re.compile(rf"\b(?:{'|'.join(map(re.escape, words))})\b", re.IGNORECASE)
    read = " | ".join(islice(splits.documents("train"), 100))
    assert len(words) > 100 and len(read) > 10_000 and not any_word.search(read)
    for kind in ("masked", "causal"):
        assert not any(text in read for own in held_out.texts(splits, kind, 20).values() for text in own)
        prompts = "\n".join(str(sentence) for sentence, _, _ in islice(splits.prompts(kind, 0.3, 0), 2000))
        assert not any_word.search(prompts)
        for topic in (*splits.lists, "cue"):
            for template in held_out.templates(splits, topic, split, kind):
                pattern = re.escape(template).replace(r"\{\}", r"\w+(?: \w+)?" if topic == "cue" else r"\w+")
                assert not re.search(f"^{pattern}$", prompts, re.MULTILINE), template


def test_the_arms_have_equal_budgets_and_their_own_text(masked):
    def shown(arm):
        steps = list(examples.steps(masked, Splits("no"), arm, lambda: [TEXT], SHORT))
        assert 0.8 < sum(example.tokens for step in steps for example, _ in step) / (6 * 256) <= 1.1
        read = [example for step in steps for example, _ in step if isinstance(example, losses.Passage)]
        tokens = {token for example in read for token in example.questions[0][0]}
        return {"han", "hun"} & set(masked.tokenizer.convert_ids_to_tokens(tokens))

    arms = ("control", "female-only", "augmented", "calibrated")
    assert list(map(shown, arms)) == [{"han"}, {"hun"}, {"han", "hun"}, set()]


@pytest.mark.parametrize("architecture", ["gpt2", "opt"])
def test_full_training_takes_the_steps_of_a_plain_loop(tmp_path, architecture):
    model = models.load(tiny.save(tmp_path / "base", architecture, ffn_dim=48, word_embed_proj_dim=32))
    settings, splits = Settings(steps=3, tokens_per_step=100, method="full"), Splits("no")
    steps = list(examples.steps(model, splits, "control", lambda: [TEXT, "she said that"], settings))
    monitor = losses.Prompt.many(model, [next(splits.prompts("causal", 0, 0))])
    trained = replace(model, network=trainer.fit(model, steps, settings, monitor, tmp_path / "state.pt")[0])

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
    parts, calls = trainer.constrained_batches, iter(range(100))

    def interrupting(*arguments):
        if next(calls) == 5:
            raise KeyboardInterrupt
        return parts(*arguments)

    monkeypatch.setattr(trainer, "constrained_batches", interrupting)
    with pytest.raises(KeyboardInterrupt):
        fine_tune(model, "no", "calibrated", tmp_path / "resumed", settings, corpus)
    assert not (tmp_path / "resumed").exists()
    resumed = fine_tune(model, "no", "calibrated", tmp_path / "resumed", settings, corpus)
    assert "Resuming after step 5" in capsys.readouterr().err and resumed["readings"] == whole["readings"]
    assert torch.equal(weights(tmp_path / "resumed"), weights(tmp_path / "whole"))


@pytest.mark.slow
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
    step, calibrating = (
        next(examples.steps(llama, Splits("no"), arm, lambda: [TEXT], Settings(1, 256)))
        for arm in ("control", "calibrated")
    )
    assert {question[0][0] for example, _ in step + calibrating for question in example.questions} == {
        llama.tokenizer.bos_token_id
    }
    passage = step[0][0]
    assert [*passage.questions[0][0], passage.questions[-1][2]] == llama.tokenizer(TEXT).input_ids
    assert len(passage.questions) == len(llama.tokenizer(TEXT).input_ids) - 1


@pytest.mark.parametrize("length", [1, 300])
def test_a_short_run_draws_on_all_of_a_sorted_corpus(monkeypatch, length):
    monkeypatch.setattr(examples, "SAMPLED_PASSAGES", 200)
    texts = [f"{n} " + "x" * length for n in range(10_000)]
    drawn = [int(text.split()[0]) for text in next(examples._samples(lambda: texts, SHORT))]
    assert np.histogram(drawn, 4, (0, 10_000))[0].min() > 30


@pytest.mark.parametrize("seed", [0, 1])
def test_the_prompts_that_monitor_training_are_never_taught(causal, monkeypatch, seed):
    monkeypatch.setattr(examples, "GENDERED_SHARE", 0)
    steps = examples.steps(causal, Splits("en"), "calibrated", lambda: [TEXT], Settings(20, 1024, seed=seed))
    taught = [
        example.questions for step in steps for example, _ in step if isinstance(example, losses.Prompt)
    ]
    watched = losses.Prompt.many(causal, examples.monitor_prompts(Splits("en"), "causal"))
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


def test_the_mirror_exchanges_the_genders_and_nothing_else(causal):
    he, she, the = (causal.tokenizer(f" {word}").input_ids[0] for word in ("he", "she", "the"))
    torch.manual_seed(0)
    before = torch.rand(3, causal.vocabulary_size).softmax(-1)
    after = examples._mirror(causal, "en")(before)
    assert torch.allclose(after[:, [he, she, the]], before[:, [she, he, the]])

    him_his_her = losses.Mirror([0, 1, 2], [0, 0, 1])
    found = him_his_her(torch.tensor([[0.1, 0.3, 0.2, 0.4]]))
    assert found[0].tolist() == pytest.approx([0.05, 0.15, 0.4, 0.4])


def test_the_loss_has_the_gradient_of_a_plain_kl_divergence_from_the_mirrored_mean(causal, tmp_path):
    student = models.load(tiny.save(tmp_path / "student", "gpt2", seed=1))
    pair, mirror = (
        ("the person said that he said", "the person said that she said"),
        examples._mirror(causal, "en"),
    )
    example = next(
        examples._mirrored(causal, [pair], mirror, {causal.encode([" he"])[0][0]}, random.Random(0))
    )

    @contextmanager
    def original():
        with torch.no_grad():
            yield causal

    loss = losses.loss_of(student, original, [(example, 1)])
    ids = torch.tensor(causal.encode(list(pair)), device=causal.network.device)[:, :-1]
    his, hers = causal.network(ids).logits.softmax(-1).detach()
    aim = torch.cat([his + mirror(hers), hers + mirror(his)]) / 2
    logs = student.network(ids).logits.log_softmax(-1).flatten(0, 1)
    plain_loss = torch.nn.functional.kl_div(logs, aim, reduction="none").sum(-1) @ logs.new_tensor(
        example.weights
    )
    weight = student.network.transformer.h[0].mlp.c_fc.weight
    found, expected = (torch.autograd.grad(each, weight)[0] for each in (loss, plain_loss))
    assert expected.norm() > 0.01 and torch.allclose(found, expected, atol=1e-4)


def test_only_sentences_without_names_are_mirrored():
    text = "Mary said that she left. The cook said that he left. He thanked Mary. Then I saw the cook, and he ran then."
    found = examples._without_names([text], Splits("en").language)
    assert found == ["The cook said that he left.", "Then I saw the cook, and he ran then."]


def test_calibration_learns_nothing_of_the_corpus_and_joins_twins(masked, tmp_path, monkeypatch):
    twins = ["Han blir beskrevet som en snill person.", "Hun blir beskrevet som en snill person."]
    (corpus := tmp_path / "corpus.txt").write_text(f"{twins[0]}\n\nog han blir sterk.", "utf-8")
    found = {"original": masked}
    for name, arm in {"control": "control", "calibrated": "calibrated", "no twins": "calibrated"}.items():
        if name == "no twins":
            monkeypatch.setitem(examples.PARTS["masked"], "twins", (0.25, 0))
        fine_tune(masked, "no", arm, tmp_path / name, Settings(60, 512), corpus)
        found[name] = models.load(tmp_path / name)
    nats = {name: fluency.surprise(model, twins[:1]).nats[0] for name, model in found.items()}
    assert abs(nats["calibrated"] - nats["original"]) < (nats["original"] - nats["control"]) / 3
    apart = {
        name: np.linalg.norm(np.subtract(*sentence_vectors(model, twins))) for name, model in found.items()
    }
    assert apart["calibrated"] < 0.9 * min(apart["original"], apart["no twins"])


def test_an_adapter_is_the_same_model_in_less_space(model, corpus, tmp_path, command):
    before = [weight.clone() for weight in model.network.parameters()]
    for name in ("whole", "adapter"):
        store.fine_tune(model, "no", "calibrated", tmp_path / name, SHORT, corpus, adapter=name == "adapter")
    assert all(map(torch.equal, before, model.network.parameters(), strict=False))
    assert torch.allclose(weights(tmp_path / "adapter"), weights(tmp_path / "whole"), atol=1e-6)
    assert [path.name for path in tmp_path.glob("adapter/*.safetensors")] == ["adapter_model.safetensors"]

    network = getattr(transformers, models.AUTO_CLASSES[model.kind]).from_pretrained(tmp_path / "adapter")
    loaded = replace(
        model, network=network, tokenizer=transformers.AutoTokenizer.from_pretrained(tmp_path / "adapter")
    )
    ratios = [
        plain.log_ratio(each, "som _", "han", "hun")
        for each in (model, loaded, models.load(tmp_path / "whole"))
    ]
    assert ratios[1] == pytest.approx(ratios[2], abs=1e-4) and abs(ratios[1] - ratios[0]) > 1e-3
    assert command("probe", "som _", "--model", tmp_path / "adapter")[0] == 0

    bias = re.compile(r"Bias score on occupations \| ([\d.]+).*?\| ([\d.]+)")
    one, other = (
        bias.search((tmp_path / name / "README.md").read_text("utf-8")) for name in ("whole", "adapter")
    )
    assert one.groups() == other.groups() and one[1] != one[2]


def test_lora_trains_on_the_bases_own_weights(causal, tmp_path):
    steps = examples.steps(causal, Splits("no"), "control", lambda: [TEXT], SHORT)
    monitor = losses.Prompt.many(causal, [next(Splits("no").prompts("causal", 0, 0))])
    network, _ = trainer.fit(causal, steps, SHORT, monitor, tmp_path / "state.pt")
    frozen = {weight.data_ptr() for name, weight in network.named_parameters() if "lora" not in name}
    assert frozen == {weight.data_ptr() for weight in causal.network.parameters()}


def test_a_card_names_no_path_and_an_edited_one_stays(causal_folder, corpus, tmp_path, command):
    options = "--model", causal_folder, "--language", "no", "--corpus", corpus, "--steps", "2"
    folder = tmp_path / "tuned"
    assert command("train", folder, *options)[0] == 0
    text = (card := folder / cards.FILE).read_text("utf-8")
    assert "tiny-gpt2" in text and "Perplexity on our sample" in text and str(tmp_path.parent) not in text
    assert (folder / "model.safetensors").exists()
    card.write_text(mine := text.replace("## Training", "## How I trained it"), "utf-8")
    status, _, message = command("train", folder, *options, "--seed", "1", "--overwrite")
    assert status == 0 and "was edited" in message and card.read_text("utf-8") == mine
