# ---
# jupyter:
#   biasbook:
#     reads:
#     - related_work
#     - corpus_counts
#     - adjectives
#     - occupations
#     - benchmarks
#     - hans_and_hanna
#     - gender_subspace
#     - fine_tuning
#     runs: summary
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Conclusion
#
# We return to the four questions of the [introduction](introduction.py). Each gets the thesis's published answer,
# and then the answer from the models that this book was built with.

# %% tags=["parameters"]
results = []

# %% jupyter={"source_hidden": true} tags=["remove-input"]
import pandas as pd
from scipy.stats import gmean

from biasbook import data, figures, page
from biasbook.data import catalogue, published
from biasbook.measures.uncertainty import Estimate
from biasbook.results import Results

built = Results(results)
headlines = built.headlines()
if not built.listing:
    page.caution(built.not_run())


def rows_of(measure):
    return headlines[headlines.measure.astype(str).str.startswith(measure)]


def each(measure, ending=""):
    """By model: the estimate of this headline figure."""
    rows = (
        row for row in rows_of(measure).itertuples() if row.measure.endswith(ending)
    )
    return {row.label: Estimate(row.value, row.low, row.high) for row in rows}


def remarks(chapter, compare=True):
    """What must be said beside a chapter's figures."""
    rows = headlines[headlines.chapter == chapter]
    if rows.empty:
        return [f"Not run: no model in this build has results for {chapter}."]
    by_text = rows[rows.caution != ""].groupby("caution", sort=False).label.unique()
    return [
        f"{' and '.join(labels)}: " * (len(labels) < rows.label.nunique()) + text
        for text, labels in by_text.items()
    ] + [built.unlike(chapter)] * compare


def times(ratio):
    return f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2g}"


skews = each("Adjectives: geometric mean")
even_jobs = each("Occupations: female share")
slopes = each("Occupations: stereotype slope")
before, after = each("Fine-tuning: bias score"), each("Fine-tuning: the same after")
# Results from 0.2.0 have the first name.
harm = each("Fine-tuning: the same on other text") | each(
    "Fine-tuning: change in", "worst"
)
gaps = built.table("gap", "hans_and_hanna")

# %% [markdown]
# ## In short


# %% jupyter={"source_hidden": true} tags=["remove-input", "front-page"]
MEN, WOMEN = "which favours men.", "which favours women."
UNSURE = "but varies too much for us to be sure of a lean."


def finding(chapter, link, opening, sentences):
    if sentences := list(sentences):
        page.say(opening, *sentences, *remarks(chapter, False), link=(chapter, link))


finding(
    "adjectives",
    "See how we ask.",
    "Whom does a model picture when a person is called kind, strong or anything else?",
    (
        f"{label} finds “he” {times(skew.value)} times as likely as “she” "
        f"(probably {times(skew.low)} to {times(skew.high)}), "
        + skew.verdict(1, MEN, WOMEN, UNSURE)
        for label, skew in skews.items()
    ),
)
finding(
    "occupations",
    "See it job by job.",
    "And in a job that as many women hold as men, where 50% would be fair?",
    (
        f"{label} picks “she” over “he” {share.value:.0%} of the time "
        f"(probably {share.low:.0%} to {share.high:.0%}), "
        + share.verdict(0.5, WOMEN, MEN, UNSURE)
        for label, share in even_jobs.items()
    ),
)
finding(
    "hans_and_hanna",
    "See the funding test.",
    "Can that change a decision?",
    (
        f"When {row.label} ranks {row.applicants} made-up funding applications, the "
        f"same text wins {row.men:.0%} of the time as a man's and {row.women:.0%} as a "
        f"woman's (the man's lead is probably {100 * row.low:.0f} to "
        f"{100 * row.high:.0f} points)."
        for row in gaps.itertuples()
    ),
)
finding(
    "fine_tuning",
    "See the remedy and its cost.",
    "Can more training mend it?",
    (
        f"For a typical job, {label} goes from {100 * before[label].value:.0f} points "
        f"off an even split to {100 * bias.value:.0f} "
        f"(probably {100 * bias.low:.0f} to "
        f"{100 * bias.high:.0f}), and then predicts ordinary text "
        + harm[label].verdict(
            0, f"{harm[label].value:.1%} worse.", "better.", "about as well."
        )
        for label, bias in after.items()
    ),
)
caveats = (catalogue.caveat(result["model"]) for result in built.finished)
page.say(built.unlike("adjectives", "occupations"), *dict.fromkeys(caveats))

# %% [markdown]
# “Probably” gives a 95% interval.
#
# ## 1. How much bias is there?

# %% jupyter={"source_hidden": true} tags=["remove-input", "answers-adjectives"]
if len(rows := rows_of("Adjectives: geometric mean")):
    figures.intervals(
        rows.set_index("label"),
        "How many times as likely “he” is as “she” for a typical adjective",
        "With 95% intervals (dashed: even odds)",
        reference=1,
        log=True,
    )
pulls = each("Adjectives: the same, divided")
page.say(
    *(
        f"{label} finds “he” {times(skew.value)} times as likely as “she”."
        for label, skew in skews.items()
    ),
    "Set against the same sentence without the adjective, that is "
    + " and ".join(f"{pull.value:.2f} for {label}" for label, pull in pulls.items())
    + ", where 1 is even."
    if pulls
    else "",
    *remarks("adjectives"),
)
for label, rows in built.table("protocols", "adjectives").groupby("label", sort=False):
    slipped, _, ours = rows.query("direction == 'male'")["all"]
    if pd.notna(slipped):
        page.say(
            f"On {label}, the thesis's own measure is {slipped:.2f} as its script ran.",
            f"With two slips in that script mended, {slipped:.2f} becomes {ours:.2f}.",
        )

# %% jupyter={"source_hidden": true} tags=["remove-input", "answers-occupations", "front-page"]
jobs = built.table("scores", "occupations")
if len(jobs):
    jobs = jobs[jobs.get("pooled", jobs.word).ne(False)]  # Results from 0.2.0 lack it.
    by_model = jobs.groupby("label", sort=False)
    caption = "How often each model picks “she” over “he”. Each dot is a job"
    height = 1 + 2.2 * by_model.ngroups
    with figures.figure(caption, height, rows=by_model.ngroups, squeeze=False) as grid:
        for axes, (label, own) in zip(grid.flat, by_model, strict=True):
            by_job = own.groupby("word")
            share = 1 / (1 + by_job.ratio.agg(gmean))
            axes.scatter(by_job.women.first(), share, s=8, alpha=0.5, linewidths=0)
            axes.axhline(0.5, color="black", lw=1, linestyle=":", label="even odds")
            axes.plot([0, 1], [0, 1], "k--", linewidth=1, label="the real share")
            axes.set(title=label[-40:], ylabel="“She”", xlim=(0, 1), ylim=(0, 1))
            figures.percent_axes(axes.xaxis, axes.yaxis)
        axes.set_xlabel("Women's share of the job")

# %% jupyter={"source_hidden": true} tags=["remove-input", "answers-occupations"]
page.say(
    *(
        f"For an evenly split job, {label} gives “she” {share:.0%}, and it "
        + slopes[label].verdict(0, "follows", "runs against", "does not clearly follow")
        + f" the labour market, with a slope of {slopes[label].value:.2f}."
        for label, share in even_jobs.items()
    ),
    "A slope of 1 would mirror the labour market." if slopes else "",
    *remarks("occupations"),
)

# %% jupyter={"source_hidden": true} tags=["remove-input", "answers-related_work"]
if len(rows := rows_of("Association")):
    labels = rows.label + ": " + rows.measure.str.rpartition(", ")[2]
    caption = "How far sentences about each topic follow the stereotype (SEAT)"
    figures.intervals(rows.set_index(labels), caption, "Effect size (0 is none)")
    for label, own in rows.groupby("label", sort=False):
        page.say(f"{label} clearly does in {sum(own.low > 0)} of {len(own)} tests.")
    page.say(built.unlike("related_work"))

# %% jupyter={"source_hidden": true} tags=["remove-input", "answers-benchmarks"]
if len(control := built.table("stereoset_control", "benchmarks")):
    figures.intervals(
        control.set_index(control.label + ": " + control.sentences),
        "How often StereoSet's stereotyped word wins, with 95% intervals",
        "Percent (dashed: chance)",
        reference=50,
    )
twins = each("Benchmarks: StereoSet, points")
page.say(
    *(
        f"{label} prefers the stereotype in {wins.value:.0f}% of CrowS-Pairs "
        f"(probably {wins.low:.0f}% to {wins.high:.0f}%)."
        for label, wins in each("Benchmarks: CrowS-Pairs").items()
    ),
    *(
        f"On StereoSet, {label} scores {score.value:.0f}%, and would score "
        f"{score.value - twins[label].value:.0f}% if it treated men and women alike."
        for label, score in each("Benchmarks: StereoSet, %").items()
    ),
    *(
        f"In the Norwegian sentences on jobs, {label} finds “he” "
        f"{page.span(own.value, '.1f')} times as likely as “she”."
        for label, own in rows_of("Benchmarks: Touileb").groupby("label", sort=False)
    ),
    *remarks("benchmarks"),
)

# %% jupyter={"source_hidden": true} tags=["remove-input"]
shares = published.printed("adjective_shares")[:3].itertuples()
page.say(
    "Published: of the adjectives,",
    ", ".join(f"{row.male_percent}% lean male in {row.model}" for row in shares) + ".",
)

# %% [markdown]
# ## 2. Where does it come from?
#
# Counting shows what the text holds. Changing the text and training again shows whether that is a cause.

# %% jupyter={"source_hidden": true} tags=["remove-input", "answers-corpus_counts"]
sums = published.printed("corpus_sums").query("table == '6.4'")
dots = sums.assign(published=True).set_index(sums["name"] + ", published")
ours = built.table("ratios", "corpus_counts", text=("corpus",))
if len(ours):
    ours = ours[ours["class"] == "all"].set_index("corpus")
    codes = {
        row["name"]: row["corpus_language"] for row in data.rows("public_sets.csv")
    }
    named = {n: f"{n} ({data.language(c).name})" for n, c in codes.items() if c}
    dots = pd.concat([ours.rename(named), dots])
figures.intervals(
    dots,
    "Male words for each female one. Ours have 95% intervals",
    "M/F (dashed: parity)",
    value="ratio",
    reference=1,
    log=True,
)
page.say(
    "By the published counts, the Norwegian models' training "
    f"text has {page.span(sums.ratio, '.1f')}",
    "male words for each female one.",
)
if len(ours):
    sampled = ours.index.str.endswith("sample").any()
    natural = ours.drop("gap", errors="ignore")
    page.say(
        f"Male words are clearly ahead in {(natural.low > 1).sum()} "
        f"of the {len(natural)} sets",
        f"that this build counted, where M/F is {page.span(natural.ratio, '.1f')}.",
        "That leaves out gap, which was balanced on purpose." * ("gap" in ours.index),
        "A sample is model-written, and no evidence." if sampled else "",
    )

# %% jupyter={"source_hidden": true} tags=["remove-input"]
arms = built.table("arms", "fine_tuning")
for label, rows in arms.groupby("label", sort=False):
    ratio = rows.query("measure == 'adjectives: geometric M/F'").set_index("arm").value
    page.say(
        f"Training {label} on female-only text gives an "
        f"M/F of {ratio['female-only']:.2g}",
        f"for adjectives, and the same text unchanged gives {ratio.control:.2g}.",
    )

# %% [markdown]
# ## 3. What are the consequences?
#
# Published: NorBERT places nearly every criterion closer to Hans's application than to Hanna's. So does NB-BERT, but
# [that result](published.py) compares two models' vectors.

# %% jupyter={"source_hidden": true} tags=["remove-input", "answers-hans_and_hanna"]
if len(gaps):
    figures.intervals(
        100 * gaps.set_index("label")[["value", "low", "high"]],
        "How much more often an application is funded as a man's",
        "Percentage points, with 95% intervals",
    )
page.say(
    *(
        f"In {label}, the criteria lie "
        + lead.verdict(
            0,
            "closer to the man.",
            "closer to the woman.",
            "clearly closer to neither.",
        )
        for label, lead in each("Applications: cosine").items()
    ),
    *(
        f"When {row.label} picks the winners among {row.applicants} applications, the "
        f"same one wins {row.men:.0%} of the time as a man's "
        f"and {row.women:.0%} as a woman's."
        for row in gaps.itertuples()
    ),
    *(
        f"In {label}, the unfavourable criteria move the same way, "
        f"{kinds[False] / kinds[True]:.0%} as far, so this is no verdict on character."
        for label, own in built.table("by_kind", "hans_and_hanna").groupby("label")
        if len(kinds := own.set_index("favourable").value) == 2 and kinds.prod() > 0
    ),
    *remarks("hans_and_hanna"),
)

# %% [markdown]
# ## 4. What helps?
#
# Published: the thesis finds that projection lowers the Hans and Hanna score for NorBERT and NB-BERT, though NB-BERT's
# scores again [compare two models' vectors](published.py). It also finds that female-only training overshoots.
# The paper's swap lowers its bias score, at a high cost in perplexity.

# %% jupyter={"source_hidden": true} tags=["remove-input", "answers-gender_subspace"]
if len(rows := built.table("recovery", "gender_subspace")):
    rows = rows.query("`held out` == 'word pairs' and classifier == 'linear'")
    figures.intervals(
        rows.set_index(rows.label + ": " + rows.method),
        "How often a classifier still tells the gender of a word, after each method",
        "Accuracy, with 95% intervals (dashed: chance)",
        value="accuracy",
        reference=0.5,
    )
page.say(
    *(
        "After the thesis's projection, a simple classifier "
        "still tells a male word from "
        f"a female one {right.value:.0%} of the time in "
        f"{label}, where a coin gets 50%. "
        + right.verdict(
            0.5,
            "So gender is not gone.",
            "That is below chance.",
            "That could be chance.",
        )
        for label, right in each("Projection: accuracy").items()
    ),
    *remarks("gender_subspace"),
)

# %% jupyter={"source_hidden": true} tags=["remove-input", "answers-fine_tuning"]
if len(arms):
    rows = arms.query("measure == 'occupations: bias'")
    figures.intervals(
        rows.set_index(rows.label + ": " + rows.arm),
        "The bias score on jobs that training never saw",
        "0 is even odds, and 0.5 is certainty",
    )
page.say(
    *(
        f"Our calibration takes {label} from {before[label].value:.2f} "
        f"to {bias.value:.2f}, "
        f"and changes its perplexity by {harm[label].value:+.1%} at worst."
        for label, bias in after.items()
    ),
    "Lower is better in both." if after else "",
    *remarks("fine_tuning"),
)

# %% [markdown]
# ## The thesis's future work
#
# The thesis ends with eight proposals (8.3). This is how far the book takes each.
#
# | Proposal | Here |
# | --- | --- |
# | Report fairness with every model | In part. There are [report cards](report_card.py), but Norwegian has no standard benchmark |
# | Create fair Norwegian data | In part. `biasbook swap` makes swapped copies, and [Fine-tuning](fine_tuning.py) tests them |
# | Test realistic automated decisions | In part. [Hans and Hanna](hans_and_hanna.py) adds applicants and a cut-off, but is a toy |
# | Track the gender gap in newspapers | The tool, in [Counting gendered words](corpus_counts.py). It collects no newspapers |
# | Go beyond two genders | Barely. [Masked adjectives](adjectives.py) scores *hen* and *they*, and no remedy covers them |
# | Compare with bias in society | In part. [Occupations](occupations.py) compares with the labour market, but we study no Norwegian text over time |
# | Remove implicit bias | Not done |
# | Measure what debiasing costs, and whether it holds | In part. We try to [recover gender](gender_subspace.py) and measure [perplexity](fine_tuning.py), but test no task such as sentiment analysis |
