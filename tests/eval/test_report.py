import csv
import html
import math
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from sentilare.records import Analysis, Aspect, Category
from sentilare_eval.report import tally, write_report

LABELS = ("negative", "neutral", "positive")
SCRIPT = '"></title><script>document.body.id=6*7</script><img src=x onerror=document.body.id=6*7>'
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def review(term, polarity, **fields):
    aspect = Aspect(term=term, start=4, end=4 + len(term), polarity=polarity, confidence=0.9)
    return Analysis(id="r", text=f"Our {term} came.", aspects=(aspect,), **fields)


def write(folder, analyses, **options):
    options = {"title": "Reviews", "group_by": None, "sentiment_labels": LABELS} | options
    write_report(iter(analyses), folder, **options)
    return (folder / "report.html").read_text(encoding="utf-8")


def words(page, section=None):
    """What a reader sees in the page's body, or in the part with this id."""
    pattern = rf'id="{section}">(.*?)(</ol>|</section>)' if section else "<body>(.*)"
    markup = re.search(pattern, page, re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", markup)).split())


def table(folder):
    with (folder / "aspects.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_aspects_are_grouped_by_lemma_with_counts_intervals_and_quotes(tmp_path):
    reviews = [review("Fries", "positive")] * 7 + [review("fry", "negative")] * 2
    page = write(tmp_path, [*reviews, review("fries", "conflict")])
    assert "Reviewers praise fries." in words(page)
    assert "fries 7 of 10 70% 40–89%" in words(page, "praised")
    assert "fries 2 of 10 20% 6–51%" in words(page, "criticised")
    assert page.count("Our <mark>Fries</mark> came.") == 1
    assert "Our <mark>fry</mark> came." in page
    [row] = table(tmp_path)
    assert ",".join(row.values()) == "fries,fry,10,7,0.7,0.3968,0.8922,2,0.2,0.0567,0.5098,exact"


def test_two_lucky_mentions_do_not_lead(tmp_path):
    reviews = [review("soup", "negative")] * 30 + [review("soup", "neutral")] * 70
    page = write(tmp_path, [review("straw", "negative")] * 2 + reviews)
    assert re.search("soup 30 of 100 .* straw 2 of 2, too few", words(page, "criticised"))
    assert "Reviewers criticise soup." in words(page)


@pytest.mark.parametrize(("bad", "good"), [("very negative", "very positive"), ("1", "5")])
def test_other_polarity_names_are_read_and_explained(bad, good, tmp_path):
    text = words(write(tmp_path, [review("soup", good), review("bill", bad)] * 5))
    assert "Reviewers praise soup. They criticise bill." in text
    assert f"{bad} counts as negative; {good} counts as positive" in text


def test_the_polarity_models_classes_settle_the_scale(tmp_path):
    page = write(tmp_path, [review("soup", "1"), review("soup", "2")], polarity_labels="12345")
    assert "soup 2 of 2" in words(page, "criticised")


@pytest.mark.parametrize(
    ("polarity", "why"), [(None, "no polarity model"), ("LABEL_1", "no evident order")]
)
def test_without_usable_polarities_aspects_are_only_counted(polarity, why, tmp_path):
    page = write(tmp_path, [review("soup", polarity)] * 3, group_by="shop")
    assert 'id="praised"' not in page
    assert "soup 3 mentions" in words(page, "discussed")
    assert why in words(page)
    assert table(tmp_path)[0]["praised"] == ""


def test_categories_are_split_by_polarity(tmp_path):
    categories = [Category(category="food", polarity=name, confidence=1) for name in LABELS]
    reviews = [Analysis(id="r", text="Hm.", categories=(one,)) for one in categories]
    page = write(tmp_path, [*reviews, reviews[-1]])
    assert "food 4 mentions 50% positive 25% negative" in words(page, "categories")


def test_each_group_has_its_own_praise_and_complaint(tmp_path):
    reviews = [
        *[review("soup", "positive", group="north", rating=5, sentiment="positive")] * 3,
        review("bill", "negative", group="north", rating=1, sentiment="negative"),
        review("soup", "negative", rating=math.nan, sentiment="negative"),
    ]
    text = words(write(tmp_path, reviews, group_by="shop"), "groups")
    assert "north 4 reviews 4.0 75% positive 25% negative soup 3 of 3 bill 1 of 1" in text
    assert "(no value) 1 review – 0% positive 100% negative none found soup 1 of 1" in text
    assert 'id="groups"' not in write(tmp_path, reviews)


@pytest.mark.parametrize("labels", [LABELS, ("0", "1", "2")])
def test_reviews_that_contradict_their_rating_are_shown(labels, tmp_path):
    bad, middling, good = labels
    rows = [("Vile.", 10, bad), ("Superb.", 1, good), ("Agreed.", 9, good), ("Meh.", 1, middling)]
    reviews = [Analysis(id=None, text=t, rating=r, sentiment=s) for t, r, s in rows]
    text = words(write(tmp_path, reviews, sentiment_labels=labels), "disagreements")
    assert text.endswith(
        "Rated high, reads negative 1 review Vile. Rated 10 "
        "Rated low, reads positive 1 review Superb. Rated 1"
    )


@pytest.mark.parametrize(
    ("ratings", "labels", "why"),
    [
        ((None, None), ("negative", "positive"), "have no ratings"),
        ((5, 5), ("negative", "positive"), "the same rating"),
        ((1, 5), ("anger", "joy"), "no evident order"),
        ((1, 5), (None, None), "no rated review has a predicted sentiment"),
    ],
)
def test_the_page_says_why_ratings_are_not_compared(ratings, labels, why, tmp_path):
    pairs = zip(ratings, labels, strict=True)
    reviews = [Analysis(id="r", text="Hm.", rating=r, sentiment=s) for r, s in pairs]
    page = write(tmp_path, reviews, sentiment_labels=list(filter(None, labels)))
    assert 'id="disagreements"' not in page
    assert why in words(page)


@pytest.mark.parametrize("unreadable", [0, 9])
def test_no_readable_reviews(unreadable, tmp_path):
    rows = [Analysis(id=None, text="", error=f"line {n}: not JSON") for n in range(unreadable)]
    page = write(tmp_path / "new", rows, group_by="shop")
    assert "There are no reviews" in page
    assert "<section" not in page
    assert ("9 rows could not be read" in page) == bool(unreadable)
    assert table(tmp_path / "new") == []


def test_bounds_keep_the_page_small_and_are_admitted(tmp_path, monkeypatch):
    for bound in ("MOST_ASPECTS", "MOST_GROUPS", "MOST_GROUP_ASPECTS"):
        monkeypatch.setattr(tally, bound, 100)
    rare = [review(f"{n}" + "x" * 500, "negative", group=f"{n}" * 200) for n in range(1000)]
    early, late = review("soup", "positive", group="a"), review("tea", "positive", group="b")
    page = write(tmp_path, [early] * 90 + rare + [late] * 50, group_by="shop")
    assert len(page) < 60_000
    assert re.search("soup 90 of 90 .* tea ≥ 50 of ≥ 50", words(page, "praised"))
    assert re.search("30 largest of ≥ .* a 90 reviews .* b ≥ 50 reviews", words(page, "groups"))
    assert "more than 100 aspects" in page
    assert "more than 100 groups" in page
    rows = table(tmp_path)
    assert len(rows) <= 100
    assert [row["counts"] for row in rows[:2]] == ["exact", "lower bounds"]


@pytest.mark.parametrize(
    ("term", "cell"),
    [("=SUM(1)", "'=sum(1)"), ("\t+1", "'+1"), ("-1", "'-1"), ("@x", "'@x"), ("x;=1", "x;'=1")],
)
def test_no_cell_is_a_formula(term, cell, tmp_path):
    write(tmp_path, [review(term, "positive")])
    [row] = table(tmp_path)
    assert (row["aspect"], row["lemma"]) == (cell, cell)


def hostile_page(folder):
    """Markup and a lone surrogate in every place that shows a user's text."""
    text = "\ud800" + SCRIPT
    category = Category(category=text, polarity=text, confidence=1)
    base = review(text, "positive", group=text, sentiment="negative", categories=(category,))
    reviews = [replace(base, id=text, text=base.text + text, rating=n) for n in range(1, 6)]
    reviews += [replace(base, sentiment=text), Analysis(id=None, text="", error=text)]
    return write(folder, reviews, title=text, group_by=text)


def test_users_text_stays_text(tmp_path):
    page = hostile_page(tmp_path)
    assert not re.search(r"<(script|img|link|iframe)|href=\"[^#]|url\(", page)
    assert SCRIPT in words(page, "disagreements")


def open_in_chromium(path):
    """The document after loading, and the browser's log."""
    command = [
        *(CHROMIUM, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
        *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        f"--user-data-dir={path.with_suffix('.profile')}",
        *("--enable-logging=stderr", "--dump-dom", path.as_uri()),
    ]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120)
    return done.stdout, done.stderr


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
def test_chromium_runs_no_injected_script_and_accepts_the_style(tmp_path):
    hostile_page(tmp_path)
    document, log = open_in_chromium(tmp_path / "report.html")
    assert "<body>" in document
    assert SCRIPT in words(document, "disagreements")
    assert "Content Security Policy" not in log


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
def test_the_policy_would_stop_a_script_that_got_past_escaping(tmp_path):
    path = tmp_path / "tampered.html"
    path.write_text(write(tmp_path, []).replace("<main>", "<main>" + SCRIPT), encoding="utf-8")
    document, log = open_in_chromium(path)
    assert "<body>" in document
    assert "Content Security Policy" in log
