"""Check the swap's choices against the gold tags of Universal Dependencies.

    biasbook download ud_en_ewt ud_en_pronouns ud_nb ud_nn
    python benchmarks/swap_accuracy.py [--dev]

The rules are developed on the dev files alone; `--dev` lists their mistakes there. Each sentence is swapped by
itself, with no document around it.
"""

import re
import sys
from collections import defaultdict

from biasbook import data
from biasbook.corpus.files import sources
from biasbook.corpus.files.streams import opened
from biasbook.corpus.reading import conllu_sentences
from biasbook.corpus.swapping import Swapper

WORD = re.compile(r"[^\W_]+")
SETS = {"ud_en_ewt": "en", "ud_en_pronouns": "en", "ud_nb": "no", "ud_nn": "no"}
OBJECTS = ("obj", "iobj", "obl", "nmod")


def expectations(token, name):
    """For one token: each decision that it tests, and the words that are right."""
    _, form, _, upos, xpos, _, _, relation, *_ = token
    form, nynorsk = form.lower(), name == "ud_nn"
    if SETS[name] == "en":
        determiner = xpos == "PRP$"
        right = {"her": "his" if determiner else "him", "his": "her" if determiner else "hers"}
        if form == "her" and not determiner:
            return {"her and his": {"him"}, "her as an object": {"him"}}
        return {"her and his": {right[form]}} if form in right else {}
    if form == "hans":
        return {"hans: name or pronoun": {"hans"} if upos == "PROPN" else {"hennes", "hennar"}}
    if form == "han" and upos == "PRON":
        if relation.split(":")[0] in OBJECTS:
            right = {"henne", "ho"} if nynorsk else {"henne"}  # Nynorsk ho is an object too.
            return {"han: subject or object": right, "han as an object": right}
        return {
            "han: subject or object": {"hun", "ho"},
            "han as a subject: hun or ho": {"ho" if nynorsk else "hun"},
        }
    if form in ("hun", "ho") and upos == "PRON":
        return {"hun and ho": {"han"}}
    return {}


def judge(name, split):
    """For each decision, a list of (right or not, the sentence as swapped)."""
    swapper = Swapper(SETS[name])
    verdicts = defaultdict(list)
    for source in sources.find(str(data.public(name) / f"*-{split}.conllu")):
        with opened(source) as stream:
            for comments, tokens in conllu_sentences(stream):
                swapped = swapper.swap(comments["text"])
                pairs = zip(
                    WORD.findall(comments["text"].lower()), WORD.findall(swapped.lower()), strict=True
                )
                becomes = defaultdict(list)
                for old, new in pairs:
                    becomes[old].append(new)
                for token in (token for token in tokens if token[0].isdigit()):
                    # A word glued to its neighbour is never seen, and so stays as it is.
                    new = (becomes[token[1].lower()] or [token[1].lower()]).pop(0)
                    for decision, right in expectations(token, name).items():
                        verdicts[decision].append((new in right, swapped))
    return verdicts


def main():
    developing = "--dev" in sys.argv
    print("| Set | Decision | Right | Of | Share |\n| --- | --- | --- | --- | --- |")
    for name in SETS:
        if developing and name == "ud_en_pronouns":
            continue
        for decision, verdicts in judge(name, "dev" if developing else "test").items():
            right = sum(verdict for verdict, _ in verdicts)
            print(f"| {name} | {decision} | {right} | {len(verdicts)} | {right / len(verdicts):.1%} |")
            if developing and "hun or ho" not in decision and "as an object" not in decision:
                print(*(f"    {sentence}\n" for verdict, sentence in verdicts if not verdict), end="")


if __name__ == "__main__":
    main()
