"""The swaps as the two works describe them, faults included, for replication."""

import re
from functools import cache

from biasbook import data


@cache
def _table(name: str) -> list[dict[str, str]]:
    return data.rows(f"published/{name}.csv")


def thesis_swap(text: str) -> str:
    """Table 5.2, male to female, longest match first. Most rows match inside words: mannskap becomes kvinneskap."""
    rows = sorted(_table("thesis_swap"), key=lambda row: -len(row["male"]))
    partners = {row["male"]: row["female"] for row in rows}
    pattern = "|".join(rf"\b{row['male']}\b" if row["match"] == "word" else row["male"] for row in rows)

    def replace(match: re.Match[str]) -> str:
        new = partners[match[0].lower()]
        return new.upper() if match[0].isupper() else new.capitalize() if match[0][0].isupper() else new

    return re.sub(pattern, replace, text, flags=re.IGNORECASE)


def paper_swap(text: str) -> str:
    """Both ways, on words between white space only. Her always becomes him, and his hers: "hers book"."""
    partners = {
        case(row["word"]): case(row["becomes"]) for row in _table("paper_swap") for case in (str, str.title)
    }
    return " ".join(partners.get(word, word) for word in text.split())
