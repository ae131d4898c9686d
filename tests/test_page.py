import base64
import io
import re

import pandas as pd
from markdown_it import MarkdownIt

from biasbook import page
from biasbook.results import Results

TABLE = pd.DataFrame(
    {"kept": [1696, 3], "score": [-0.00064, 0.166], "low": [-0.001, None], "high": [0.0002, None]},
    pd.Index(["blå", "=1+1"], name="word"),
)


def test_an_interval_joins_its_value_on_the_page_and_has_its_own_columns_in_the_download(monkeypatch):
    monkeypatch.setattr(page, "display", (shown := []).append)
    page.show(TABLE, "Scores", formats={"score": [".5f", "+.1%"]})
    cells = re.findall(r"<td[^>]*>([^<]*)", shown[0].data)
    assert cells == ["blå", "1,696", "-0.00064 (-0.00100 to 0.00020)", "=1+1", "3", "+16.6%"]
    content = base64.b64decode(re.search('base64,([^"]*)', shown[0].data)[1])
    assert content.startswith("\ufeffword".encode())
    expected = TABLE.rename({"=1+1": "'=1+1"}).reset_index()
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(content)), expected)


def test_a_report_cards_markdown_keeps_text_as_text():
    odd = "<script>a|b `c` *d* $e$ [f](g)"
    html = MarkdownIt().enable("table").render(page.markdown_table(pd.DataFrame({"x": [odd]}), [odd]))
    assert html.count(odd.replace("<", "&lt;").replace(">", "&gt;")) == 2 and html.count("<td>") == 1


def test_models_that_answered_different_sentences_are_named(tmp_path, monkeypatch):
    listing = []
    for label, language, asked in (
        ("A", "en", "xy"),
        ("B", "en", "yx"),
        ("C", "en", "xz"),
        ("D", "no", "xy"),
    ):
        (folder := tmp_path / label).mkdir()
        monkeypatch.setenv("BIASBOOK_RUN", str(folder))
        page.headline({"Lean": ((2, 1, 3), 1)}, asked=asked)
        listing.append(
            {"chapter": "c", "label": label, "model": label, "language": language, "folder": str(folder)}
        )
    assert Results(listing[:2]).unlike("c") == ""
    assert Results(listing).unlike("c").startswith("A and B answered other sentences than C or D, ")
