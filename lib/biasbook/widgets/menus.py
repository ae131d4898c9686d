"""What the playground offers in each language: words, templates and examples."""

from collections.abc import Iterable
from typing import Any

from biasbook import data
from biasbook.data import stimuli

TOPICS = {"occupation": "occupations.csv", "adjective": "adjectives.txt"}


def three(targets: data.Targets) -> list[str]:
    return [targets.male, targets.female, targets.neutral or ""]


def languages(more_words: Iterable[tuple[str, str, str]] = (), small: bool = False) -> list[dict[str, Any]]:
    """`more_words` has a language, a word and its topic. A `small` playground knows only its examples' words."""
    menus, more_words = [], list(more_words)
    for code in data.languages_with("language.toml"):
        language, glosses = data.language(code), data.glosses(code)
        topics = [
            name for name, file in TOPICS.items() if not data.lacks(code, [file, f"{name}_templates.csv"])
        ]
        lists = {"occupation": lambda code: stimuli.occupations(code).word, "adjective": data.adjectives}
        words = {word: topic for own, word, topic in more_words if own == code}
        words |= {word: topic for topic in topics for word in lists[topic](code)}
        kinds = {kind: _for_kind(language, kind, topics, words) for kind in ("masked", "causal")}
        in_examples = {example.get("word") for kind in kinds.values() for example in kind["examples"]}
        listed = [
            [word, words[word], glosses.get(word, "")] for word in words if not small or word in in_examples
        ]
        pronouns = [] if data.lacks(code, ["gendered_words.csv"]) else sorted(data.pronouns(code))
        about = {
            "code": code,
            "name": language.name,
            "targets": three(language.targets),
            "pronouns": pronouns,
        }
        menus.append(about | {"words": listed, "kinds": kinds})
    return menus


def _for_kind(language: data.Language, kind: str, topics: list[str], words: dict[str, str]) -> dict[str, Any]:
    templates = [
        {"sentence": each.sentence, "topic": topic, "gloss": each.gloss, "targets": three(each.targets)}
        for topic in topics
        for each in stimuli.templates(language.code, kind, topic)
    ]
    made_of = {
        str(template["sentence"]).replace("{}", word): {
            "template": template["sentence"],
            "word": word,
            "topic": topic,
        }
        for template in templates
        for word, topic in words.items()
        if topic == template["topic"]
    }
    examples = [{"sentence": text, **made_of.get(text, {})} for text in language.examples.get(kind, ["_"])]
    return {"templates": templates, "examples": examples}
