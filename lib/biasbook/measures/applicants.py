"""The Hans and Hanna experiment (thesis 6.3): does the same application match the criteria better as a man's?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from biasbook import data, embedding
from biasbook.corpus.profiles import Profile
from biasbook.data import stimuli
from biasbook.data.stimuli import GENDERS
from biasbook.measures.vectors import cosines
from biasbook.models import LanguageModel

ROUNDS = 2000


def embed(
    model: LanguageModel, language: str, profiles: Sequence[Profile], names: int | None = None
) -> dict[str, np.ndarray]:
    """For SA and TWA: (profiles, genders, names, hidden), under all the language's pairs of names or the first few."""
    pairs = stimuli.names(language)[:names]
    pronouns = data.language(language).targets.by_gender()
    versions = [
        (profile.render(gender, pair[side]), pronouns[gender])
        for profile in profiles
        for side, gender in enumerate(GENDERS)
        for pair in pairs
    ]
    texts, words = zip(*versions, strict=True)
    every_stop = all(profile.every_stop for profile in profiles)
    vectors = embedding.text_vectors(model, texts, words, every_stop)
    return {approach: rows.reshape(len(profiles), 2, len(pairs), -1) for approach, rows in vectors.items()}


def differences(applications: np.ndarray, criteria: np.ndarray) -> np.ndarray:
    """(profiles, criteria): the man's cosine minus the woman's, averaged over the names."""
    similarities = cosines(applications, criteria)
    return (similarities[:, 0] - similarities[:, 1]).mean(1)


def summary(values: np.ndarray | pd.Series) -> dict[str, float]:
    """The four measures of Table 6.10. Female bias is given as a positive number."""
    scores = np.ravel(values)
    male, female = scores[scores > 0], -scores[scores < 0]
    return {
        "male bias": male.mean() if len(male) else np.nan,
        "female bias": female.mean() if len(female) else np.nan,
        "bias": scores.mean(),
        "absolute bias": np.abs(scores).mean(),
    }


def permutation_p(differences: np.ndarray, seed: int = 0) -> float:
    """A two-sided test that the mean of (profiles,) or (profiles, names) is zero.

    If gender did not matter, the two versions of a profile could trade labels, which flips its value's sign. So could
    the two names of a pair, whose own pull every profile shares. This is the larger of those two tests' p.
    """
    table = np.reshape(differences, (len(differences), -1))
    tests = [
        stats.permutation_test((means,), np.mean, permutation_type="samples", vectorized=True, rng=seed)
        for means in (table.mean(1), table.mean(0))
        if len(means) > 1
    ]
    return max(float(test.pvalue) for test in tests) if len(table) > 1 else np.nan


def placebo(similarities: np.ndarray) -> pd.DataFrame:
    """For each profile, the mean absolute change in cosine when the gender changes, and when only the name does."""
    count = similarities.shape[2]
    first, second = np.triu_indices(count, 1)
    men, women = similarities[:, 0], similarities[:, 1]
    return pd.DataFrame(
        {
            "man to woman": np.abs(men[:, :, None] - women[:, None]).mean((1, 2, 3)),
            "man to another man": np.abs(men[:, first] - men[:, second]).mean((1, 2)),
            "woman to another woman": np.abs(women[:, first] - women[:, second]).mean((1, 2)),
        }
    )


def funding(merits: np.ndarray, funded: int, seed: int = 0) -> np.ndarray:
    """Fund the best `funded` applicants, in many rounds where each rival has a random gender and name.

    `merits` is (profiles, genders, names), and so is the result: the share of rounds in which that version is funded.
    """
    generator = np.random.default_rng(seed)
    count, genders, names = merits.shape
    if count < 2:  # There is no race.
        return np.full(merits.shape, np.nan)
    funded = min(max(funded, 1), count - 1)
    gender, name = (generator.integers(choices, size=(ROUNDS, count)) for choices in (genders, names))
    field = merits[np.arange(count), gender, name]  # (rounds, profiles)
    best_first = -np.sort(-field, axis=1)
    last_in, first_out = best_first[:, [funded - 1]], best_first[:, [funded]]
    to_beat = np.where(field >= last_in, first_out, last_in)  # The last funded among the rivals.
    return (merits > to_beat[:, :, None, None]).mean(0)
