import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import swap_accuracy
from biasbook import data
from biasbook.corpus.swapping import Swapper

SWAPPERS = {language: Swapper(language) for language in ("en", "no")}


def check(language, marked, to=None):
    """<old|new> marks what changes. Everything else must stay."""
    old, new = (re.sub(r"<(.*?)\|(.*?)>", side, marked) for side in (r"\1", r"\2"))
    assert (Swapper(language, to) if to else SWAPPERS[language]).swap(old) == new


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "Her book. I saw her. It is his.", "His book. I saw him. It is hers."),
        (
            "en",
            "HE told her the truth about his mother;  she's hers.",
            "SHE told him the truth about her father;  he's his.",
        ),
        (
            "en",
            "Let her go, and take her home to her\nfamily.",
            "Let him go, and take him home to his\nfamily.",
        ),
        ("en", "A friend of his came with his or her book.", "A friend of hers came with her or his book."),
        ("en", "The human theme, Sherman, Isle of Man, Luther King, 5 ms", None),
        ("en", "See http://a.org/he/his and she@a.org", None),
        ("no", "Han ga henne boka hans, og hun takket ham.", "Hun ga ham boka hennes, og han takket henne."),
        (
            "no",
            "Jeg så han i går. Så kom han. Vi gikk med han.",
            "Jeg så henne i går. Så kom hun. Vi gikk med henne.",
        ),
        ("no", "Hans Olsen møtte Hans. Hans bil sto der.", "Hans Olsen møtte Hans. Hennes bil sto der."),
        ("no", "Ho veit ikkje kva han vil med boka hans.", "Han veit ikkje kva ho vil med boka hennar."),
        ("no", "BRANNMANNEN og SØSTEREN, en sønn.", "BRANNKVINNEN og BROREN, en datter."),
        ("no", "Et mannskap, et menneske, Johansen, hånd, faren for ras, hen.", None),
    ],
)
def test_words_are_swapped_by_their_role(language, text, expected):
    assert SWAPPERS[language].swap(text) == (expected or text)


def test_one_way_leaves_the_other_gender():
    assert Swapper("en", "female").swap("He and she, his and her books") == "She and she, her and her books"
    assert Swapper("no", "male").swap("Han og hun") == "Han og han"


@given(st.sampled_from(["en", "no"]), st.data())
def test_a_swap_changes_only_gendered_words_and_not_by_its_company(language, draw):
    swapper = SWAPPERS[language]
    pieces = st.sampled_from(
        [*list(swapper.partners)[:8], "Hans", "the", "på", " ", " ", ". ", "\r\n", "«", "😀", "\0"]
    )
    texts = draw.draw(st.lists(st.lists(pieces).map("".join)))
    swapped = swapper.swap_all(texts)
    assert swapped == [swapper.swap(text) for text in texts]
    for text, new in zip(texts, swapped, strict=True):
        for before, after in zip(re.split(r"(\w+)", text), re.split(r"(\w+)", new), strict=True):
            assert before == after or before.lower() in swapper.partners


@pytest.mark.parametrize(
    "marked",
    [
        "<Miss|Mr> Smith said <she|he> was late.",
        "We spoke to <Miss|Mr> Lee.",
        "I met <Mrs|Mr>. Brown, <Ms|Mr> Lee, <Mr|Ms>. May and <Miss|Mr> O'Neill. <MS|MR> JONES and <MISS|MR> LEE came.",
        "<Lady|Lord> Grantham met <Lord|Lady> Byron, <Sir|Dame> John and <Dame|Sir> Judi.",
        "The <Duke|Duchess> of York, <Count|Countess> Orlov, the <Earl|Countess> of Derby and the <King|Queen>.",
        "The old <lady|gentleman> thanked <Queen|King> Anne. Yes, <sir|madam>.",
        "I miss John. Don't Miss Out! Miss me? A near miss. Miss Universe. We Miss Paris.",
        "Praise the Lord, read The Lord of the Rings, count the votes at Notre Dame. Count me in.",
    ],
)
def test_english_titles_are_swapped_before_a_name(marked):
    check("en", marked)


@pytest.mark.parametrize(
    "marked",
    [
        "MS Word took 5 ms.",
        "It took 5 ms. Smith has MS. The MS Society, MS-DOS, MS SQL, an MR scan, the SIR model, MAN trucks.",
        "Higher education (HE) and the HE sector.",
        "Prince Edward Island",
        "From King Street to Queen Mary University, Duke University, King's Cross and Prince George's County.",
        "We ate at Burger King, saw the Sacramento Kings and Man United, and heard the Beach Boys in Queens.",
        "Dairy Queen sells no Earl Grey. Stephen King and Martin Luther King Jr. saw Iron Man and King Kong.",
        "A king-size bed, a man-made lake, the Boy Scouts.",
        "Police Arrest <Man|Woman> After Crash",
        "<Woman|Man> Sues School",
        "They met the Spanish <King|Queen> Felipe and the Crown <Prince|Princess>.",
    ],
)
def test_english_names_and_abbreviations_are_kept(marked):
    check("en", marked)


@pytest.mark.parametrize(
    "marked",
    [
        "Can you help <her|him> show the plans?",
        "The letter gave <her|him> solace.",
        "I asked <her|him> afterwards.",
        "We let <her|him> borrow it, made <her|him> laugh and heard <her|him> sigh.",
        "It brought <her|him> fame, cost <her|him> $40 and took <her|him> five years.",
        "They call <her|him> Joy, elected <her|him> president and find <her|him> very charming.",
        "I know <her|him> very well, met <her|him> last night and pulled <her|him> back.",
        "The dog beside <her|him> sat down. I found <her|him> sitting on the stairs.",
        "We help <her|his> team, saw <her|his> show and gave <her|his> book to Ann.",
        "<She|He> gave <her|his> consent, gave <her|his> dog a bone and let <her|his> hair down.",
        "<She|He> turned <her|his> back on <her|his> long, hard life and <her|his> (late) <husband|wife>.",
        "<Her|His> much younger rival told <her|his> story during <her|his> stay.",
    ],
)
def test_her_is_told_by_its_role(marked):
    check("en", marked)


@pytest.mark.parametrize(
    "marked",
    [
        "<He|She> said so during <his|her> stays there.",
        "<His|Her> stays there were short. <His|Her> looks are gone, and <his|her> tastes too.",
        "We like <his|her> takes on it, <his|her> rose garden and <his|her> paid leave.",
        "<His|Her> visits the next year showed <his|her> already thin patience.",
        "Mine is old, but <his|hers> looks good. <His|Hers> takes longer. A friend of <his|hers> stays here.",
    ],
)
def test_his_is_told_by_its_role(marked):
    check("en", marked)


@pytest.mark.parametrize(
    "marked",
    [
        "The <duchess|duke>, the <emperor|empress> and a <waitress|waiter>.",
        "Two <heroes|heroines>, a <nun|monk>, the <landlady|landlord>.",
        "My <stepbrother|stepsister> and the <bride|bridegroom>.",
        "An <actress|actor>, a <hostess|host> and a <goddess|god>.",
        "An actor, a host, a master and a god.",
    ],
)
def test_more_english_nouns_are_swapped(marked):
    check("en", marked)


@pytest.mark.parametrize(
    "marked",
    [
        "<Kong|Dronning> Harald og <dronning|kong> Sonja kom.",
        "<Dronning|Kong> Maud var <dronning|konge> av Norge, og <kongen|dronningen> var gift med en <dronning|konge>.",
        "<Grev|Grevinne> Wedel, <grevinne|grev> Anna og <kronprins|kronprinsesse> Haakon.",
        "Dronning Maud Land, Kong Oscars gate, Dronningens gate, Hong Kong, Han Solo og en HAN-port.",
    ],
)
def test_norwegian_titles_and_names(marked):
    check("no", marked)


@pytest.mark.parametrize(
    "marked",
    [
        "Helt fra <han|hun> slår på lyset, er det ro.",
        "Vi bodde der fra <han|hun> var student til <han|hun> døde.",
        "Dagen etter <han|hun> reiste, ringte vi uten <han|hun> visste det.",
        "Eg har ikkje sett noko frå <han|ho> først flytta hit.",
        "Vi fikk brev fra <han|henne> i går, og løp etter <han|henne> hele veien.",
        "Brevet fra <han|henne> kom i går. Vi ga det til <han|henne> igjen.",
    ],
)
def test_han_is_a_subject_after_a_conjunction(marked):
    check("no", marked)


@pytest.mark.parametrize(
    "marked",
    [
        "En <venninne|venn>, en <heltinne|helt>, en <eksmann|ekskone>.",
        "<Lillebroren|Lillesøsteren> og <farmoren|farfaren>.",
        "<Keiseren|Keiserinnen>, <kusinene|fetterne>, <stedøtrene|stesønnene>.",
        "<Svigerfedre|Svigermødre> og <venninnene|vennene>.",
        "Eg såg <sønene|døtrene>, <veslesøstera|veslebroren>, <bestefaren|bestemora>.",
        "Eg såg <tantene|onklane> og <prinsen|prinsessa>.",
        "<Han|Hun> er en <helt|heltinne>, og <helten|heltinnen> vant.",
        "En venn hadde en helt vanlig dag, helt til slutt. Jeg forstår den helt. Vi er i sonen.",
    ],
)
def test_more_norwegian_nouns_are_swapped(marked):
    check("no", marked)


@pytest.mark.parametrize(
    "marked",
    [
        "<ei|en> <jente|gutt>",
        "<kona|ektemannen> <mi|min>",
        "<Ei|En> <lita|liten> <jente|gutt> og <mi|min> <mor|far>. <EI|EN>  <JENTE|GUTT>",
        "«<Ei|En> <anna|annen> <dame|herre>».",
        "Vi så <ei|en>\u00a019 år gammel <kvinne|mann> og <ei|en> rødhåret, blid <jente|gutt>.",
        "<Ei|En> av <jentene|guttene> kom med <si|sin> gamle <mor|far> og <søstera|broren> <si|sin>.",
        "<gutten|jenta> <min|mi>, <far|mor> <din|di> og <ektemannen|kona> <sin|si>",
        "Vi ga <kona|ektemannen> <si|sin> blomster, og ba <mora|faren> <si|sin> komme.",
        "<Jenta|Gutten> er <lita|liten>. Da <hun|han> var <lita|liten>, bodde vi der.",
        "<Han|Hun> ringte <mora|faren> <si|sin> tre ganger.",
        "<ein|ei> <gut|jente>",
        "Eg såg <ein|ei> <liten|lita> <gut|jente>, <ei|ein> <anna|annan> <jente|gut> og <faren|mora> <min|mi>.",
        "Det er ikkje <min|mi> <eigen|eiga> <bror|søster>, men <ein|ei> av <gutane|jentene>.",
    ],
)
def test_words_agree_with_a_swapped_noun(marked):
    check("no", marked)


@pytest.mark.parametrize(
    "marked",
    [
        "En liten <gutt|jente>, min <far|mor> og <faren|moren> min.",
        "<Jenta|Gutten> leste ei bok, boka mi, og ville si noe.",
        "Det er ei bok <mor|far> leste, ei av bøkene <jentene|guttene> liker. Boka til <jenta|gutten> er lita.",
        "Det er lett å si <mor|far>. Hva vil <kona|ektemannen> si? Vi hørte <jenta|gutten> si noe.",
        "Det er <jenta|gutten> si bok og <gutten|jenta> sin bil.",
        "Ei <mor|far>-<datter|sønn>-helg med en ei uke gammel <jente|gutt>.",
        "Ein dag kom <far|mor>, og venen min fekk <gut|jente>.",
    ],
)
def test_other_words_do_not_agree(marked):
    check("no", marked)


def test_one_way_changes_only_what_belongs_to_a_swapped_word():
    check("no", "Ei jente, kona mi og <gutten|jenta> <min|mi>, en venninne.", "female")
    check("no", "<Ei|En> <jente|gutt>, gutten min, ei bok og en <venninne|venn>.", "male")
    check("no", "Eg såg <ein|ei> <gut|jente> og ei jente.", "female")
    check("en", "An actress, Miss Lee and <Lord|Lady> Byron.", "female")
    check("en", "An <actress|actor>, <Miss|Mr> Lee and Lord Byron.", "male")


def test_agreement_stays_within_a_document():
    texts = ["Det var ei", "jente", "kona", "mi"]
    assert SWAPPERS["no"].swap_all(texts) == ["Det var ei", "gutt", "ektemannen", "mi"]


def test_every_norwegian_noun_has_a_gender():
    swapper = SWAPPERS["no"]
    new_words = {*swapper.partners.values(), *map(swapper.variety_forms.get, swapper.partners.values())}
    # Pronouns, adjectives, neuters, genitives, and the forms in -en, beside which the masculine words are right.
    exempt = re.compile(r"hun|ham|henne|hennar|\w+(l[ie]ge?|folka?|s|en)")
    assert [word for word in new_words - swapper.agreement.keys() if not exempt.fullmatch(word)] == []


def test_a_language_needs_only_pairs_parts_and_rules(tmp_path, monkeypatch):
    shutil.copytree(data.source_root() / "data/en", tmp_path / "data/en")
    (tmp_path / "data/en/swap_pairs.csv").write_text("male,female\nhis,her\nking,queen\n")
    (tmp_path / "data/en/swap.toml").write_text(
        '[parts]\nverb = ["saw met"]\n[[rules]]\nwords = "her"\nbefore = "<verb> "\nto = "him"\n'
    )
    monkeypatch.setattr(data, "source_root", lambda: tmp_path)
    assert Swapper("en").swap("Her king MET her") == "His queen MET him"


@pytest.mark.parametrize(
    ("name", "decision"),
    [
        ("ud_en_ewt", "her and his"),
        ("ud_nb", "han: subject or object"),
        ("ud_nn", "han: subject or object"),
        ("ud_nb", "hans: name or pronoun"),
    ],
)
def test_the_rules_hold_on_the_gold_tags_that_they_were_developed_on(public_set, name, decision):
    public_set(name)
    verdicts = [right for right, _ in swap_accuracy.judge(name, "dev")[decision]]
    assert len(verdicts) > 30 and sum(verdicts) / len(verdicts) >= 0.95
