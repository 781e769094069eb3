import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from support import simulate_texts

from dissensus.features.hashtag_splitting import split_hashtags
from dissensus.features.language import is_english
from dissensus.features.ngrams import BUCKET_COUNT, TfIdf, count_ngrams


def compute_gram_matrix(matrix):
    return (matrix @ matrix.T).toarray()


def test_counts_match_scikit_learn_but_for_the_names_of_the_columns():
    texts = [*simulate_texts(6)[0], "grüße привет مرحبا", "a"]
    ours = count_ngrams(pl.Series(texts))
    characters = CountVectorizer(analyzer="char", ngram_range=(2, 5))
    words = CountVectorizer(ngram_range=(1, 2), token_pattern=r"\w+")
    padded = [f" {text} " for text in texts]
    assert np.array_equal(
        compute_gram_matrix(ours[:, : BUCKET_COUNT // 2]),
        compute_gram_matrix(characters.fit_transform(padded)),
    )
    assert np.array_equal(
        compute_gram_matrix(ours[:, BUCKET_COUNT // 2 :]),
        compute_gram_matrix(words.fit_transform(texts)),
    )


def test_rows_point_where_those_of_scikit_learn_do():
    counts = count_ngrams(pl.Series(simulate_texts(20)[0]))
    weighting = TfIdf.fit(counts, max_features=10_000)
    ours = weighting.transform(counts).toarray()
    theirs = TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, weighting.buckets])
    directions = ours / np.linalg.norm(ours, axis=1, keepdims=True)
    assert np.allclose(directions, theirs.toarray(), atol=1e-6)


def test_a_text_is_counted_alike_among_any_others():
    texts = ["", *simulate_texts(600)[0], "\x00", "🙂!"]
    together = count_ngrams(pl.Series(texts))
    for row in 0, 1, 511, 512, 601, 602:
        assert (together[[row]] != count_ngrams(pl.Series([texts[row]]))).nnz == 0


@pytest.mark.parametrize(
    ("text", "english"),
    [
        ("I don't think that this is what they had in mind for the party", True),
        ("Ich glaube nicht dass sie das heute noch machen werden oder wollen", False),
        ("No creo que sea lo que ellos querian para la fiesta de hoy", False),
        ("Ik denk niet dat het is wat we voor het feest wilden", False),
        ("Не думаю, что они хотели именно этого", False),
        ("12 34", False),
    ],
)
def test_english_is_told_from_other_languages(text, english):
    assert is_english([text] * 5) is english


@pytest.mark.parametrize(
    ("text", "spelt"),
    [
        ("#NoDeal, #no_deal #EU", "No Deal, no deal EU"),
        ("#لا_للعنف #ÉtéÀParis", "لا للعنف Été ÀParis"),
        ("C# iPhone a.org/#Top &#128514;", "C# iPhone a.org/#Top &#128514;"),
    ],
)
def test_hashtags_are_spelt_out_and_nothing_else_is(text, spelt):
    assert split_hashtags(text) == spelt
