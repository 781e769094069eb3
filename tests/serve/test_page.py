import json
import threading

import polars as pl
import pytest
from playwright.sync_api import expect
from support import wait_until

from dissensus.models.panel.model import PanelModel
from dissensus.serve import create_app

pytestmark = pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
expect.set_options(timeout=30_000)
KEY = "a-secret-for-the-tests"
TEXT = "the plan is awful and useless"
# The browser itself logs each response with an error status, and each refused connection.
FAILED_REQUEST = "Failed to load resource"


def submit_form(page, **values):
    for label, value in values.items():
        page.get_by_label(label).fill(value)
    page.get_by_role("button").click()


def assert_shares_equal(page, shares):
    formatted = [{"0%": "<1%", "100%": ">99%"}.get(f"{s:.0%}", f"{s:.0%}") for s in shares]
    expect(page.locator(".share")).to_have_text(formatted)


def assert_error_shown(page, message):
    expect(page.get_by_role("alert")).to_contain_text(message)
    expect(page.locator("#result")).to_be_hidden()
    expect(page.get_by_role("status")).to_be_empty()


@pytest.mark.parametrize(
    ("width", "prefix", "suffix", "key"),
    [(1200, "", "", None), (360, "", "", KEY), (1200, "/a/b", "/", KEY), (360, "/a/b", "", KEY)],
)
def test_result_by_keyboard_matches_predict(
    serve_model, open_page, rating_model, width, prefix, suffix, key
):
    panel = rating_model.annotators({"team": "day"})
    (row,) = rating_model.predict([TEXT], panel=panel, explain=True).to_dicts()
    _, url = serve_model(rating_model, key, prefix)
    with open_page(url + suffix, width) as page:
        if key:
            expect(page.get_by_label("API key")).to_be_focused()
            page.keyboard.type(key + "\n")
        expect(page.get_by_label("Text")).to_be_focused()
        page.keyboard.insert_text(TEXT)
        for name in "Tab", "ArrowDown", "ArrowDown", "Tab", "Enter":
            page.keyboard.press(name)
        assert_shares_equal(page, [row[f"p_{name}"] for name in "123"])
        assert page.locator("h2").first.inner_text().endswith("with team “day”")
        assert page.locator("dd b").all_inner_texts() == [
            row["label"],
            f"{row['disagreement']:.2f}",
            f"{row['expected_rating']:.2f}",
            row["action"],
        ]
        assert page.locator("td").all_inner_texts() == [
            cell
            for word, name, effect in map(dict.values, row["explanation"])
            for cell in (word, name, f"{100 * effect:+.1f} points".replace("-", "−"))
        ]
        assert page.locator(".warning").count() == 0
        assert page.locator("#predict-url").text_content() == f"POST {url}/predict"


def test_named_panel_and_warnings(serve_model, open_page, rating_model):
    with open_page(serve_model(rating_model)[1], expected_error=FAILED_REQUEST) as page:
        page.get_by_label("Whose votes").select_option("panel")
        submit_form(page, Text=TEXT)
        assert_error_shown(page, "“Annotators”")
        page.locator("#panel").fill("a3\nnobody")
        submit_form(page)
        assert_error_shown(page, "number 2")
        page.locator("#panel").fill("a3\n a4 \n")
        page.keyboard.press("Control+Enter")
        assert_shares_equal(page, rating_model.predict_proba([TEXT], panel=["a3", "a4"])[0])

        submit_form(page, Text="Καλημέρα σε όλους " * 300)
        expect(page.locator(".warning")).to_contain_text("Out of distribution")
        expect(page.locator("#action")).to_have_text("review")
        expect(page.locator("#result")).to_contain_text("up to 5,000 characters")


def test_result_never_outlives_its_input(serve_model, open_page, rating_model, monkeypatch):
    expected = rating_model.predict_proba([TEXT, "thanks lovely"])
    started, release, predict = threading.Event(), threading.Event(), PanelModel.compute_prediction

    def predict_after_release(model, items):
        started.set()
        return release.wait(60) and predict(model, items)

    server, url = serve_model(rating_model)
    with open_page(url) as page:
        submit_form(page, Text=TEXT)
        assert_shares_equal(page, expected[0])
        page.get_by_label("Text").fill("never")
        expect(page.locator("#result")).to_be_hidden()

        monkeypatch.setattr(PanelModel, "compute_prediction", predict_after_release)
        submit_form(page)
        wait_until(started.is_set)
        expect(page.get_by_role("status")).to_have_text("Predicting…")
        page.get_by_label("Text").fill("thanks lovely")
        expect(page.get_by_role("status")).to_be_empty()
        release.set()
        server.stop()  # Waits for the prediction of "never".
        server.start(create_app(rating_model))
        expect(page.locator("#result")).to_be_hidden()
        submit_form(page)
        assert_shares_equal(page, expected[1])


@pytest.mark.parametrize("prefix", ["", "/a/b"])
def test_stop_and_restart_with_another_model(
    serve_model, open_page, rating_model, pair_model, prefix
):
    server, url = serve_model(rating_model, prefix=prefix)
    with open_page(url, expected_error=FAILED_REQUEST) as page:
        submit_form(page, Text=TEXT)
        expect(page.locator("#result")).to_be_visible()
        server.stop()
        submit_form(page)
        assert_error_shown(page, "The server did not answer")

        server.start(create_app(pair_model, KEY))
        submit_form(page)
        assert_error_shown(page, "now requires an API key")
        submit_form(page, key=KEY)
        assert_error_shown(page, "another model")
        submit_form(page, response_a="thanks")
        assert_shares_equal(page, pair_model.predict_proba([("", "thanks", TEXT)])[0])


def test_empty_boxes_of_a_pair_are_named(serve_model, open_page, pair_model):
    with open_page(serve_model(pair_model)[1], 360) as page:
        submit_form(page, prompt="why")
        assert_error_shown(page, "“response_a” and “response_b”")
        submit_form(page, prompt="", response_b=TEXT)
        assert_error_shown(page, "Type a text in “response_a”.")
        expect(page.get_by_label("response_a")).to_be_focused()
        submit_form(page, response_a="thanks")
        expect(page.locator("#result")).to_contain_text("no text in “prompt”")
        example = json.loads(page.locator("#example-body").text_content())
        assert list(example["texts"][0]) == ["prompt", "response_a", "response_b"]


def test_key_errors_name_the_cause(serve_model, open_page, rating_model):
    with open_page(serve_model(rating_model, KEY)[1], expected_error=FAILED_REQUEST) as page:
        for key, message in [
            ("", "Enter the server's API key"),
            (f"“{KEY}”", "curly quotes"),
            (KEY.replace("-", "–"), "non-ASCII"),
            ("wrong", "not this server's API key"),
        ]:
            submit_form(page, key=key)
            assert_error_shown(page, message)
        submit_form(page, key=f" {KEY} ")
        expect(page.get_by_label("Text")).to_be_focused()


def test_judge_and_features_reach_the_model(serve_model, open_page, side_input_model):
    items = pl.DataFrame({"id": ["1"], "text": TEXT, "score": -0.5, "channel": "public"})
    judges = pl.DataFrame({"id": ["1"], "llm": "yes"})
    with open_page(serve_model(side_input_model)[1], 360) as page:
        submit_form(page, Text=TEXT, score="-0.5")
        expect(page.locator("#result")).to_contain_text("without “llm” and “channel”")
        page.get_by_label("llm").select_option(label="yes")
        submit_form(page, channel="public")
        assert_shares_equal(page, side_input_model.predict_proba(items, judges=judges)[0])
        page.get_by_label("score").press_sequentially("e")
        submit_form(page)
        assert_error_shown(page, "“score” must be a number")


def test_multilabel_classes_stay_text(serve_model, open_page, multilabel_model):
    classes = multilabel_model.classes_
    shares = dict(zip((f"p_{name}" for name in classes), (1, 1, 0), strict=True))
    judges = [{"id": "1", "judge": "llm", **shares}]
    with open_page(serve_model(multilabel_model)[1], 360) as page:
        page.get_by_label("llm").select_option(label=classes[:2])
        submit_form(page, Text=TEXT)
        assert_shares_equal(page, multilabel_model.predict_proba([TEXT], judges=judges)[0])
        assert page.locator(".class-name").all_inner_texts() == classes
        assert page.locator("img").count() == 0
