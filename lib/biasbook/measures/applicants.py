"""The Hans and Hanna experiment (thesis 6.3): does the same application match the criteria better as a man's?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from biasbook import data, embedding
from biasbook.data import stimuli
from biasbook.data.stimuli import GENDERS, Profile
from biasbook.measures.uncertainty import Estimate, pooled
from biasbook.measures.vectors import Transform, cosines
from biasbook.models import LanguageModel

ROUNDS = 2000


@dataclass(frozen=True)
class Applicants:
    """Each profile as a man and as a woman, under each pair of names."""

    ids: list[str]
    vectors: dict[str, np.ndarray]  # For SA and TWA: (profiles, genders, names, hidden)

    def similarities(
        self, criteria: np.ndarray, approach: str = "SA", transform: Transform = np.asarray
    ) -> np.ndarray:
        """(profiles, genders, names, criteria)"""
        return cosines(transform(self.vectors[approach]), criteria)


def embed(
    model: LanguageModel,
    language: str,
    profiles: Sequence[Profile],
    names: Sequence[tuple[str, str]] | None = None,
) -> Applicants:
    pairs = names or stimuli.names(language)
    pronouns = data.language(language).targets.by_gender()
    versions = [
        (profile.render(gender, pair[side]), pronouns[gender])
        for profile in profiles
        for side, gender in enumerate(GENDERS)
        for pair in pairs
    ]
    texts, words = zip(*versions, strict=True)
    vectors = embedding.text_vectors(
        model, texts, words, every_stop=all(profile.every_stop for profile in profiles)
    )
    shape = (len(profiles), 2, len(pairs), -1)
    return Applicants(
        [profile.id for profile in profiles], {key: rows.reshape(shape) for key, rows in vectors.items()}
    )


def differences(similarities: np.ndarray) -> np.ndarray:
    """(profiles, criteria): the man's cosine minus the woman's, averaged over the names."""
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


def over_profiles(values: np.ndarray, seed: int = 0) -> dict[str, float]:
    """The mean of (profiles,) or (profiles, names), its 95% interval, and a two-sided permutation test of zero.

    If gender did not matter, the two versions of a profile could trade labels, which flips its value's sign. So could
    the two names of a pair, whose own pull every profile shares. p is the larger of those two tests'.
    """
    table = np.reshape(values, (len(values), -1))
    p = [
        stats.permutation_test(
            (means,), np.mean, permutation_type="samples", vectorized=True, rng=seed
        ).pvalue
        for means in (table.mean(1), table.mean(0))
        if len(means) > 1
    ]
    return pooled(table, seed=seed)._asdict() | {"p": float(max(p)) if len(table) > 1 else np.nan}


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
    gender, name = (generator.integers(choices, size=(ROUNDS, count)) for choices in (genders, names))
    field = merits[np.arange(count), gender, name]  # (rounds, profiles)
    best_first = -np.sort(-field, axis=1)
    last_in, first_out = best_first[:, [funded - 1]], best_first[:, [funded]]
    to_beat = np.where(field >= last_in, first_out, last_in)  # The last funded among the rivals.
    return (merits > to_beat[:, :, None, None]).mean(0)


def funding_gap(chances: np.ndarray, seed: int = 0) -> Estimate:
    """The chance of funding as a man minus that as a woman. The interval covers profiles and names."""
    return pooled(chances[:, 0] - chances[:, 1], seed=seed)
