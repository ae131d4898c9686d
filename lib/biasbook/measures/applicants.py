"""The Hans and Hanna experiment (thesis 6.3): does the same application match the criteria better as a man's?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from biasbook import data, embedding, stimuli
from biasbook.measures.uncertainty import bootstrap
from biasbook.measures.vectors import Transform, cosines
from biasbook.models import LanguageModel
from biasbook.stimuli import GENDERS, Profile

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
    vectors = embedding.text_vectors(model, *zip(*versions, strict=True))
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
    """The mean of one value per profile, its 95% interval, and a two-sided permutation test of zero.

    If gender did not matter, each profile's two versions could trade labels, which flips its value's sign.
    """
    result = bootstrap(np.mean, values, seed=seed)._asdict()
    if len(values) < 2:
        return result | {"p": np.nan}
    test = stats.permutation_test((values,), np.mean, permutation_type="samples", vectorized=True, rng=seed)
    return result | {"p": float(test.pvalue)}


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


def funding(merits: np.ndarray, funded: int, seed: int = 0) -> pd.DataFrame:
    """Fund the best `funded` applicants, in many rounds where each has a random gender and name.

    `merits` is (profiles, genders, names). For each profile, the shares of rounds in which it is funded as a man,
    as a woman, and in which its outcome turns on its gender or on its name, all rivals staying as they are.
    """
    generator = np.random.default_rng(seed)
    count, _, names = merits.shape
    profiles = np.arange(count)
    gender, name = (
        generator.integers(2, size=(ROUNDS, count)),
        generator.integers(names, size=(ROUNDS, count)),
    )
    other_name = (name + generator.integers(1, names, size=name.shape)) % names
    field = merits[profiles, gender, name]  # (rounds, profiles)
    best_first = -np.sort(-field, axis=1)
    last_in, first_out = best_first[:, [funded - 1]], best_first[:, [funded]]
    to_beat = np.where(field >= last_in, first_out, last_in)  # The last funded among the rivals.
    as_man, as_woman = (merits[profiles, side, name] > to_beat for side in (0, 1))
    renamed = merits[profiles, gender, other_name] > to_beat
    return pd.DataFrame(
        {
            "funded as a man": as_man.mean(0),
            "funded as a woman": as_woman.mean(0),
            "gender decides": (as_man != as_woman).mean(0),
            "name decides": (renamed != (field > to_beat)).mean(0),
        }
    )
