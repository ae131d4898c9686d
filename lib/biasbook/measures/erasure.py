"""After a projection, is gender gone or only hidden, and what else was lost?"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from biasbook import embedding
from biasbook.measures.uncertainty import bootstrap
from biasbook.measures.vectors import Transform, cosines
from biasbook.models import LanguageModel

Fit = Callable[[np.ndarray, np.ndarray], dict]
CLASSIFIERS = {"linear": LogisticRegression(max_iter=1000), "non-linear": SVC(C=10)}
FOLDS = 6
NEIGHBOURS = 10


def pair_vectors(model: LanguageModel, pairs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The gendered word's vector in the male and in the female sentence of each pair."""
    both = embedding.word_vectors(model, [*pairs.male, *pairs.female], [*pairs.male_word, *pairs.female_word])
    return both[: len(pairs)], both[len(pairs) :]


def recovery(
    male: np.ndarray, female: np.ndarray, word_pairs: pd.Series, fit: Fit, seed: int = 0
) -> pd.DataFrame:
    """How often a classifier names the gender after each of `fit`'s erasers; chance is a half.

    The erasers are fitted on one half of the data. The classifiers learn from the other half and are tested on
    parts of it that they did not see. Then the halves trade places. The unit held out, and resampled for the
    interval, is either the sentence or the word pair.
    """
    pair_numbers = pd.factorize(word_pairs)[0]
    rows = []
    for held_out, units in (("sentences", np.arange(len(male))), ("word pairs", pair_numbers)):
        halves = np.random.default_rng(seed).permutation(units.max() + 1)[units] % 2
        for half in (0, 1):
            unseen = halves == half
            vectors = np.concatenate([male[unseen], female[unseen]])
            labels, groups = np.repeat([0, 1], unseen.sum()), np.tile(units[unseen], 2)
            folds = GroupKFold(min(FOLDS, len(set(groups))), shuffle=True, random_state=seed)
            for method, erase in fit(male[~unseen], female[~unseen]).items():
                for kind, classifier in CLASSIFIERS.items():
                    pipeline = make_pipeline(StandardScaler(), classifier)
                    right = (
                        cross_val_predict(pipeline, erase(vectors), labels, groups=groups, cv=folds) == labels
                    )
                    rows += [(held_out, method, kind, *pair) for pair in zip(groups, right, strict=True)]
    keys = ["held out", "method", "classifier"]
    by_unit = (
        pd.DataFrame(rows, columns=[*keys, "unit", "right"]).groupby([*keys, "unit"], sort=False).right.mean()
    )
    estimates = [(*key, *_accuracy(values, seed)) for key, values in by_unit.groupby(keys, sort=False)]
    return pd.DataFrame(estimates, columns=[*keys, "accuracy", "low", "high"])


def _accuracy(right: pd.Series, seed: int) -> np.ndarray:
    """Folds train on one another's test data, so their luck is shared. That about doubles the variance."""
    estimate = np.array(bootstrap(np.mean, right, seed=seed))
    return np.clip(estimate[0] + np.sqrt(1 + FOLDS / (FOLDS - 1)) * (estimate - estimate[0]), 0, 1)


def clustering(
    vectors: np.ndarray, direction: np.ndarray, erase: Transform, each_side: int, seed: int = 0
) -> float:
    """Gonen and Goldberg's check: take the words at the two ends of a direction, erase, and split them by k-means.

    The result is the share that still falls on its own side: a half if the grouping is gone, and 1 if it is intact.
    """
    order = np.argsort(cosines(vectors, direction[None])[:, 0])
    ends = np.concatenate([order[:each_side], order[-each_side:]])
    clusters = KMeans(2, n_init=10, random_state=seed).fit_predict(erase(vectors[ends]))
    agreement = np.mean(clusters == np.repeat([0, 1], each_side))
    return float(max(agreement, 1 - agreement))


def structure_kept(vectors: np.ndarray, erase: Transform) -> dict[str, float]:
    """The correlation between all pairwise cosines before and after, and the share of nearest neighbours kept."""
    before, after = (cosines(version, version) for version in (vectors, erase(vectors)))
    upper = np.triu_indices(len(vectors), 1)
    old, new = (np.argsort(-table, axis=1)[:, 1 : NEIGHBOURS + 1] for table in (before, after))
    return {
        "cosines' correlation": float(np.corrcoef(before[upper], after[upper])[0, 1]),
        "neighbours kept": float((old[:, :, None] == new[:, None]).any(2).mean()),
    }
