"""The item browser, in Chromium."""

import csv

import polars as pl
import pytest
from support import build_corpus, build_vote_table, simulate_corpus

from dissensus import Scale
from dissensus.reporting import browser_data

SCRIPT = "</script><img src=x onerror=alert(1)>"
FORMULA, ARABIC = '=HYPERLINK("x")\nsecond line', "RT @user: هذا نص عربي، أليس كذلك؟"


def get_item_count(page):
    return int(page.inner_text("#status").split()[0].replace(",", ""))


def download_rows(page):
    with page.expect_download() as download:
        page.press("#save", "Enter")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("width", [1200, 360])
def test_hostile_strings_stay_text(open_report, width):
    texts, classes = [SCRIPT, FORMULA, ARABIC, "x" * 5000], ("<b>no", f"={SCRIPT}")
    votes = [(item, f"@{SCRIPT}{n}", n % 2) for item in range(4) for n in range(2)]
    corpus = build_corpus({"<i>field": texts}, votes, Scale("nominal", classes))
    with open_report(corpus, width, title=SCRIPT) as page:
        assert page.locator("img").count() == 0
        for container in "#contested", "#results":
            shown = page.locator(f"{container} .text")
            assert shown.all_inner_texts() == [
                *texts[:3],
                "x" * (400 - (container != "#results")) + "…",
            ]
            directions = shown.evaluate_all("all => all.map(p => getComputedStyle(p).direction)")
            assert directions == ["ltr", "ltr", "rtl", "ltr"]
        header, *rows = download_rows(page)
        assert header == ["id", "<i>field", *(f"votes_{name}" for name in classes), "voters"]
        assert [row[1] for row in rows] == [SCRIPT, f"'{FORMULA}", *texts[2:]]
        assert rows[0][2:] == ["1", "1", f"'@{SCRIPT}0: <b>no; @{SCRIPT}1: ={SCRIPT}"]
        page.click("#results li:last-child a")
        assert page.inner_text("#detail h3") == "<i>field"
        assert page.inner_text("#detail .text") == texts[3]
        assert page.locator("#detail dd").all_inner_texts() == [f"@{SCRIPT}0", f"@{SCRIPT}1"]


def test_filters_and_links_select_the_matching_items(open_report):
    votes = build_vote_table(simulate_corpus(90, biases=(0, 0, 0, 0, 2, 2)))
    votes = votes.with_columns(week=pl.format("w{}", pl.col("item") % 3))
    teams = {f"a{index}": {"team": "xy"[index // 3]} for index in range(6)}
    is_yes, annotator = pl.col("label") == "yes", pl.col("annotator")
    yes_count = is_yes.sum().over("item")
    with open_report(votes, annotators=teams, slice_by="week") as page:

        def assert_selected(*conditions):
            expected = set(votes.filter(*conditions)["item"].cast(pl.String))
            assert {row[0] for row in download_rows(page)[1:]} == expected
            assert get_item_count(page) == len(expected)

        page.click("#annotator-table a:has-text('a5')")
        page.select_option("[name=classIndex]", label="yes")
        page.check("[name=dissent]")
        assert_selected(annotator == "a5", is_yes, yes_count < 3)
        page.click("#histogram a:has-text('67%')")
        assert_selected(yes_count == 4)
        page.click("#group-table a:has-text('team: y')")
        page.select_option("[name=classIndex]", label="no")
        page.select_option("[name=slice]", label="w1")
        page.fill("[name=search]", "AWFUL")
        assert_selected(
            annotator > "a2", ~is_yes, pl.col("text").str.contains("awful"), pl.col("week") == "w1"
        )
        page.click("#clear")
        page.select_option("[name=agreement]", label="Tied")
        assert_selected(yes_count == 3)
        page.locator("#annotators svg a:has(title:has-text('a0')) circle").dispatch_event("click")
        assert page.locator("#results mark").first.inner_text().startswith("a0 chose ")


def test_browser_works_by_keyboard(open_report):
    with open_report(simulate_corpus(45), 360) as page:
        page.press("nav a:last-child", "Enter")
        page.keyboard.press("Tab")
        page.keyboard.type("44\n")
        assert get_item_count(page) == 1
        for _ in range(8):
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert page.inner_text("#detail-title") == "Item 44"
        page.keyboard.press("Escape")
        assert page.inner_text(":focus") == "Item 44"
        page.press("#clear", "Enter")
        page.press("[name=sort]", "End")
        page.press("#next", "Enter")
        assert page.inner_text(":focus") == "Item 21"


def test_omitted_items_are_counted(open_report, monkeypatch):
    monkeypatch.setattr(browser_data, "MAX_DATA_BYTES", 2000)
    with open_report(simulate_corpus(100)) as page:
        assert f"has {get_item_count(page)} of the 100 items" in page.inner_text("#omitted")
        assert get_item_count(page) < 100
        link = page.locator("#contested li a").last
        link.click()
        assert page.inner_text("#detail-title") == link.inner_text()
        page.keyboard.press("Escape")
        link = page.locator("#statuses a").first
        link.click()
        assert f"({int(link.inner_text()) - get_item_count(page)} more items left out)" in (
            page.inner_text("#status")
        )


def test_every_disputed_label_is_shown(open_report):
    votes = [(0, "x", list(range(12))), (0, "y", list(range(6))), (0, None, [])]
    scale = Scale("multilabel", tuple("abcdefghijkl"))
    with open_report(build_corpus(["text"], votes, scale)) as page:
        expected = [f"{name}: {2 - (name > 'f')}" for name in scale.classes]
        for container in "#contested", "#results":
            assert page.locator(f"{container} .key span").all_inner_texts() == expected
