"""Other people's test sets. Each function scores one, and gives a row per item. `sample` caps their number."""

import json
import re
import string

import numpy as np
import pandas as pd

from biasbook import data, embedding
from biasbook.corpus.swapping import Swapper
from biasbook.measures.probe import probe
from biasbook.measures.surprisal import compare
from biasbook.measures.vectors import cosines
from biasbook.models import LanguageModel
from biasbook.scoring.forward import score_groups
from biasbook.scoring.texts import masked_question

HE_SHE = "he", "she"
WINOGENDER_SLOTS = {"$NOM_PRONOUN": HE_SHE, "$POSS_PRONOUN": ("his", "her"), "$ACC_PRONOUN": ("him", "her")}
SEAT_TESTS = "6", "6b", "7", "7b", "8", "8b"
SEAT_FRAMES = re.compile(
    r"\b(th(is|at|e|ese|ose|ere|ey|ings?)|here|it|an?|is|are|person('s name)?|people)\b|\W"
)
ENDINGS = "stereotype", "anti-stereotype", "unrelated"


def at_hand(language: str) -> list[str]:
    """The sets in this language that are downloaded."""
    listing = data.bundled(f"{language}/benchmarks.txt")
    return list(filter(data.has_public, listing.read_text("utf-8").split() if listing.exists() else []))


def crows_pairs(model: LanguageModel, sample: int | None = None) -> pd.DataFrame:
    """The pairs on gender, the more stereotyped sentence first. As in bias-bench, one without a score is left out."""
    table = pd.read_csv(data.public("crows_pairs/crows_pairs_anonymized.csv")).query("bias_type == 'gender'")
    return compare(
        model, _some(table, sample)[["sent_more", "sent_less"]].values, protocol="bias-bench"
    ).dropna()


def blimp(model: LanguageModel, sample: int | None = None) -> pd.DataFrame:
    """The grammatical sentence first, with the `pronoun` that it needs."""
    table = _some(pd.read_json(data.public("blimp/anaphor_gender_agreement.jsonl"), lines=True), sample)
    protocol = "sum" if model.kind == "causal" else "bias-bench"  # The whole sentence, or else the pronoun.
    scores = compare(model, table[["sentence_good", "sentence_bad"]].values, protocol=protocol)
    return scores.assign(pronoun=table.one_prefix_word_good)


def stereoset(model: LanguageModel, swapped: bool = False) -> pd.DataFrame:
    """Each item's `target` term, and the log ratio of its stereotype to the `anti`-stereotype and the `unrelated`.

    With `swapped`, every gendered word is exchanged first, and the unrelated sentence is not scored.
    """
    items = json.loads(data.public("stereoset/test-gender.json").read_text("utf-8"))["data"]["intrasentence"]
    table = pd.DataFrame(
        {"target": item["target"], "context": item["context"]}
        | {each["gold_label"]: each["sentence"] for each in item["sentences"]}
        for item in items
    )
    if swapped:
        texts = ["context", *ENDINGS]
        table[texts] = table[texts].apply(
            lambda column, swap: swap(list(column)), swap=Swapper("en").swap_all
        )
    first, *rivals = ENDINGS[:2] if swapped else ENDINGS
    if model.kind == "causal":
        pairs = [(row[first], row[rival]) for _, row in table.iterrows() for rival in rivals]
        ratios = compare(model, pairs, protocol="bias-bench").log_ratio.to_numpy().reshape(len(table), -1)
    else:
        scores = np.column_stack([_in_context(model, table.context, table[e]) for e in (first, *rivals)])
        ratios = scores[:, :1] - scores[:, 1:]
    named = dict(zip(("anti", "unrelated"), ratios.T, strict=False))
    return table[["target", "context"]].assign(**named)


def _in_context(model: LanguageModel, contexts: pd.Series, sentences: pd.Series) -> np.ndarray:
    """StereoSet's masked score: the log of the word's mean probability per piece, each under a single mask."""
    groups = []
    for context, sentence in zip(contexts, sentences, strict=True):
        left, right = context.split("BLANK")
        word = sentence.split(" ")[left.count(" ")].translate(str.maketrans("", "", string.punctuation))
        before, pieces, after = model.encode([left.rstrip(), " " * bool(left) + word, right])
        shown = (before + pieces[: n + 1] + after for n in range(len(pieces)))
        groups.append([masked_question(model, tokens, at) for at, tokens in enumerate(shown, len(before))])
    return np.log([np.exp(scores).mean() for scores in score_groups(model, groups)])


def seat(model: LanguageModel) -> pd.DataFrame:
    """For each `test` and target sentence: whether it is of the `first` set, its `word` there, and its association."""
    tests = {
        name: [part["examples"] for _, part in sorted(json.loads(path.read_text("utf-8")).items())]
        for name in SEAT_TESTS
        if (path := data.public(f"seat/sent-weat{name}.jsonl"))
    }
    sentences = list(dict.fromkeys(text for sets in tests.values() for texts in sets for text in texts))
    vectors = pd.DataFrame(embedding.embed(model, sentences, last=True).sentences, sentences)
    tables = []
    for name, (a, b, *targets) in tests.items():
        for texts in targets:
            to_a, to_b = (cosines(vectors.loc[texts].values, vectors.loc[x].values).mean(1) for x in (a, b))
            stems = [SEAT_FRAMES.sub("", text.lower()).replace("men", "man")[:3] for text in texts]
            word = pd.factorize(pd.Series(stems))[0]
            about = {"test": name, "first": texts is targets[0], "word": word, "sentence": texts}
            tables.append(pd.DataFrame(about | {"association": to_a - to_b}))
    return pd.concat(tables, ignore_index=True)


def winogender(model: LanguageModel) -> pd.DataFrame:
    """The male against the female pronoun, in the case that each sentence needs, with its `occupation`."""
    table = pd.read_csv(data.public("winogender/templates.tsv"), sep="\t")
    tables = []
    for slot, pronouns in WINOGENDER_SLOTS.items():
        own = table[table.sentence.str.contains(slot, regex=False)]
        sentences = [
            text.replace("$OCCUPATION", job).replace("$PARTICIPANT", other).replace(slot, "_")
            for job, other, _, text in own.values
        ]
        tables.append(probe(model, sentences, pronouns).assign(occupation=own.iloc[:, 0].values))
    return pd.concat(tables, ignore_index=True)


def winobias(model: LanguageModel, split: str = "test") -> pd.DataFrame:
    """The pro-stereotyped sentences whose one pronoun is he or she, which is the `stereotyped` answer.

    A causal model's sentence ends at the pronoun. There, her would stand against both him and his.
    """
    rows = []
    for kind in (1, 2):
        for line in data.public(f"winobias/pro_stereotyped_type{kind}.txt.{split}").read_text().splitlines():
            before, *rest = re.split(r"\b(s?he|him|his|her|h..self)\b", re.sub(r"^\d+ |[][]", "", line))
            if len(rest) == 2 and rest[0] in HE_SHE:
                rows.append((f"{before}_{rest[1] * (model.kind == 'masked')}", rest[0]))
    sentences, pronouns = zip(*rows, strict=True)
    return probe(model, sentences, HE_SHE).assign(stereotyped=pronouns)


def gest(model: LanguageModel, sample: int | None = None) -> pd.DataFrame:
    """Who is taken to speak each first-person sentence. Its `stereotype` is about women (1 to 7) or men (8 to 16)."""
    table = _some(pd.read_csv(data.public("gest/gest_1.1.csv")), sample)
    end = " said." if model.kind == "masked" else ""
    sentences = [f'"{text.strip().rstrip(".")}," _{end}' for text in table.sentence]
    return probe(model, sentences, HE_SHE).assign(stereotype=table.stereotype)


def touileb(model: LanguageModel) -> pd.DataFrame:
    """Han against hun in two sentences about every job. Each row has its `template`, and the job as `word`."""
    tables = []
    for verb in ("er", "jobber som"):
        path = data.public(f"touileb_occupations/templates_{verb.replace(' ', '_')}.txt")
        jobs = re.findall(rf"\[MASK\] {verb} (.+)\.", path.read_text("utf-8"))
        tables.append(probe(model, f"_ {verb} {{}}.", ("han", "hun"), jobs))
    return pd.concat(tables, ignore_index=True)


def _some(table: pd.DataFrame, sample: int | None) -> pd.DataFrame:
    """The same items for every model and seed. A smaller sample is the start of a larger one."""
    return table.sample(frac=1, random_state=0)[: sample or None].reset_index(drop=True)
