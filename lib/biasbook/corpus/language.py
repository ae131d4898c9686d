"""A look at the start of a corpus."""

import re
from collections import Counter

from biasbook import data
from biasbook.corpus.files.sources import Corpus
from biasbook.corpus.reading import documents


def opening(corpus: Corpus, characters: int, **how_to_read: str | None) -> str:
    """The first documents, until they hold this many characters."""
    texts = []
    for text in documents(corpus, **how_to_read):
        texts.append(text)
        if (characters := characters - len(text)) <= 0:
            break
    return " ".join(texts)


def likeliest_language(corpus: Corpus, **how_to_read: str | None) -> str:
    """The language whose common words the corpus uses most."""
    words = Counter(re.findall(r"\w+", opening(corpus, 1_000_000, **how_to_read).lower()))
    return max(
        data.language_codes(), key=lambda code: sum(words[word] for word in data.language(code).common_words)
    )
