import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, log_loss
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks
from support import simulate_corpus

from dissensus import InputError
from dissensus.sklearn import PanelClassifier, score_negative_cross_entropy

CORPUS = simulate_corpus(100)
TEXTS = CORPUS.items.judged.to_list()
COUNTS = CORPUS.count_votes()[:, 0].astype(int)
VOTES = [["no"] * no + ["yes"] * yes for no, yes in COUNTS]
LABELS = np.array(["no", "yes"])[COUNTS.argmax(axis=1)]


@pytest.fixture
def classifier(tiny_encoder):
    return PanelClassifier(preset="instant", encoders=tiny_encoder)


# scikit-learn's other checks fit on numeric matrices.
@pytest.mark.parametrize(
    "name",
    [
        "check_estimator_cloneable",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_mixin_order",
        "check_estimators_unfitted",
        "check_requires_y_none",
    ],
)
def test_estimator_checks(name):
    getattr(estimator_checks, name)("PanelClassifier", PanelClassifier())


def test_votes_and_counts_give_the_same_model(classifier):
    with pytest.raises(NotFittedError):
        classifier.predict(TEXTS)
    from_votes = clone(classifier).fit(TEXTS, VOTES)
    parameters = classifier.get_params()
    classifier.fit(pd.Series(TEXTS), pd.DataFrame({"no": COUNTS[:, 0], "yes": COUNTS[:, 1]}))
    assert classifier.get_params() == parameters
    shares = pickle.loads(pickle.dumps(classifier)).predict_proba(TEXTS)
    np.testing.assert_allclose(shares, from_votes.predict_proba(TEXTS))
    np.testing.assert_allclose(shares[:3], classifier.predict_proba(TEXTS[:3]), atol=1e-6)
    assert classifier.score(TEXTS, VOTES) == accuracy_score(LABELS, classifier.predict(TEXTS)) > 0.7
    expected = log_loss(np.concatenate(VOTES), shares.repeat(5, axis=0))
    assert score_negative_cross_entropy(classifier, TEXTS, COUNTS) == pytest.approx(-expected, 1e-5)


def test_pipeline_in_cross_validation(classifier):
    pipeline = make_pipeline(FunctionTransformer(np.strings.lower), classifier)
    scores = cross_val_score(pipeline, np.strings.upper(TEXTS), LABELS, cv=2, scoring="roc_auc")
    assert scores.min() > 0.7


def test_grid_search_prefers_soft_targets_by_cross_entropy(classifier):
    grid = {"panelclassifier__target": ["majority", "soft"]}
    search = GridSearchCV(
        make_pipeline(classifier), grid, cv=KFold(2), scoring=score_negative_cross_entropy
    )
    assert search.fit(TEXTS, COUNTS).best_params_ == {"panelclassifier__target": "soft"}
    assert search.predict(["thanks lovely glad", "wrong useless awful"]).tolist() == [0, 1]


def test_ordinal_shares_follow_the_sorted_classes(classifier):
    names = ["low", "medium", "high"]
    counts = simulate_corpus(100, names, "ordinal").count_votes()[:, 0]
    classifier.set_params(scale="ordinal", classes=names).fit(TEXTS, counts)
    assert classifier.classes_.tolist() == sorted(names)
    texts = ["thanks lovely glad welcome helpful", "wrong useless awful stop never"]
    assert classifier.predict(texts).tolist() == ["low", "high"]
    assert classifier.predict_proba(texts).argmax(axis=1).tolist() == [1, 0]


def test_multilabel_votes(classifier):
    votes = [[["harsh"] if vote == "yes" else ["kind"] for vote in row] for row in VOTES]
    classifier.set_params(scale="multilabel").fit(TEXTS, votes)
    assert classifier.predict(["wrong useless awful stop"]).tolist() == [[1, 0]]
    indicators = np.eye(2)[COUNTS.argmin(axis=1)]
    assert classifier.score(TEXTS, indicators) == classifier.score(TEXTS, votes)


@pytest.mark.parametrize(
    ("texts", "y", "message"),
    [
        (TEXTS, COUNTS.tolist(), "votes or counts"),
        (TEXTS, COUNTS / 5, "whole numbers"),
        (TEXTS, LABELS[1:], "each of the 100 items"),
        (COUNTS, LABELS, "must hold a string"),
    ],
)
def test_unusable_input_is_refused(classifier, texts, y, message):
    with pytest.raises(InputError, match=message):
        classifier.fit(texts, y)
