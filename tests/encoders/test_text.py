import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from milcli.data.arrays import dense
from milcli.preprocessing.encoders.text import PAIR_WEIGHT, TextEncoder, sentence_spans
from tests.encoders.helpers import column, dataset, encoded, fitted
from tests.helpers import dataset_from

pytestmark = pytest.mark.filterwarnings("error")

REVIEWS = [
    "The lamp was broken. We liked the view.",
    "We liked the lamp. The view was fine.",
    "It was broken. Ask Zoe.",
]


def sentences(text):
    return [text[start:stop] for start, stop in sentence_spans(text)]


def test_the_weights_are_those_of_scikit_learn():
    texts = ["the lamp was very very broken", "we liked the lamp", "the view was very fine", "we liked it"]
    bags = encoded(dataset("text", *texts))
    oracle = TfidfVectorizer(binary=True, ngram_range=(1, 2), min_df=2, norm=None).fit(texts)
    terms = bags.encoding.features[0].categories
    assert sorted(terms) == list(oracle.get_feature_names_out())
    expected = oracle.transform(texts).toarray()[:, [oracle.vocabulary_[term] for term in terms]]
    expected = normalize(expected * [PAIR_WEIGHT if " " in term else 1 for term in terms])
    np.testing.assert_allclose(dense(bags.covariates), expected, atol=1e-6)
    np.testing.assert_allclose(dense(bags.instances.matrix()), expected, atol=1e-6)


def test_a_document_becomes_its_sentences_and_each_keeps_the_other_columns():
    bags = encoded(dataset("text", *REVIEWS, stars=[1, 5, 2]))
    assert list(bags.instance_table["instance"][:3]) == [
        "The lamp was broken.",
        "We liked the view.",
        "We liked the lamp.",
    ]
    assert dense(bags.instances.matrix())[:, -1].tolist() == [1, 1, 5, 5, 2, 2]


def test_rows_of_sentences_stay_whole_and_give_the_same_numbers_as_documents():
    rows, documents = dataset("text", *map(sentences, REVIEWS)), dataset("text", *REVIEWS)
    expected = encoded(documents)
    for bags in (encoded(rows), fitted(rows).transform(documents), fitted(documents).transform(rows)):
        assert np.array_equal(dense(bags.instances.matrix()), dense(expected.instances.matrix()))
        assert np.array_equal(dense(bags.covariates), dense(expected.covariates))
    assert encoded(dataset("text", REVIEWS[:2], REVIEWS[1:])).sizes.tolist() == [2, 2]


def test_a_memo_is_never_cut_and_may_be_blank():
    data = dataset("text", ["Rent. For May.", ""], ["Rent. For June."], amount=[1, 2, 3])
    values = dense(encoded(data).instances.matrix())
    assert values[:, -1].tolist() == [1, 2, 3]
    assert values[:, :-1].any(axis=1).tolist() == [True, False, True]
    assert not TextEncoder.faults(data.columns["x"], data)


def test_only_the_longest_of_two_texts_is_cut():
    data = dataset("text", *REVIEWS)
    titles = column(["Bad. Dark.", "Good. Light.", "Bad. Sad."], name="title")
    bags = encoded(
        dataset_from(data.instances.matrix(), data.offsets, {"title": titles, **data.columns}, ("title", "x"))
    )
    assert bags.instance_table["instance"][0] == "The lamp was broken."


def test_a_fold_learns_no_word_from_other_bags_nor_from_one_bag_alone():
    data = dataset("text", *REVIEWS)
    assert "broken" in fitted(data).encoders["x"].terms
    assert "zoe" not in fitted(data).encoders["x"].terms
    assert "broken" not in fitted(data.take(np.array([0, 1]))).encoders["x"].terms


@pytest.mark.parametrize(
    ("first", "second", "term"),
    [
        ("今天天气很好。我们去公园吧！", "明天的天气不好。", "天 气"),  # noqa: RUF001
        ("この映画は面白い。また見たい。", "映画を見た。", "映 画"),
        ("यह किताब अच्छी है। मुझे पसंद है।", "वह किताब नई है।", "किताब"),
        ("วันนี้อากาศดี\nเราไปสวนกัน", "อากาศร้อนมาก", "อ า"),
        ("Die STRASSE ist zu. Wir warten.", "Eine Straße im Ort.", "strasse"),
        ("Cafe\u0301 isn\u2019t open. We left.", "The café isn't far.", "café isn't"),
    ],
)
def test_any_script_has_sentences_and_words(first, second, term):
    bags = encoded(dataset("text", first, second))
    assert bags.sizes.tolist() == [2, 1]
    assert term in bags.encoding.features[0].categories


def test_abbreviations_and_wrapped_lines_end_no_sentence():
    text = "Dr. Lee gave 2.5 mg,\r\ne.g. at night. It helped!\r\n\r\n* * *\r\n\r\nmilk\r\neggs"
    assert sentences(text) == ["Dr. Lee gave 2.5 mg,\r\ne.g. at night.", "It helped!", "milk", "eggs"]


@given(st.text(st.sampled_from('ab A.!?"(\n\r。天😀é'), max_size=40))
def test_sentences_are_in_order_and_lose_no_letter(text):
    bounds = [bound for span in sentence_spans(text) for bound in span]
    assert bounds == sorted(bounds)
    assert list(filter(str.isalpha, "".join(sentences(text)))) == list(filter(str.isalpha, text))


def test_sequences_get_runs_of_characters():
    bags = encoded(dataset("text", ["CASSLG", "CAWW"], ["CATSLG"]))
    assert set(bags.encoding.features[0].categories) == {*"caslg", "ca", "sl", "lg", "slg"}
    assert bags.sizes.tolist() == [2, 1]


def drawn(alphabet, length):
    return ["".join(row) for row in np.random.default_rng(0).choice(list(alphabet), (60, length))]


@pytest.mark.parametrize(
    ("name", "cells", "is_text"),
    [
        ("review", [f"{REVIEWS[0]} {number}" for number in range(3)], True),
        ("review_text", ["great phone", "bad battery"], True),
        ("city", ["New York", "San Jose"], False),
        ("memo", [f"card payment {shop}" for shop in drawn("abcdef", 4)], True),
        ("评论", drawn("今天气很好我们去公园", 12), True),
        ("cdr3", drawn("ACDEFGHIKL", 12), True),
        ("booking_ref", drawn("ACDEFGHIKL", 6), False),
        ("trans", drawn("0123456789abcdef", 12), False),
        ("trans", [f"TX {number:05}" for number in range(60)], False),
        ("operation", ["remittance to another bank", "credit in cash", "card withdrawal"] * 20, False),
        ("state", [f"New {name}" for name in drawn("abcdef", 5)] * 5, False),
    ],
)
def test_phrases_and_sequences_are_text_but_ids_and_categories_are_not(name, cells, is_text):
    assert TextEncoder.recognises(column(cells, name=name)) is is_text


def test_a_space_ends_a_sentence_of_thai_but_not_around_a_number_or_a_sign_of_repetition():
    sentences = ["ห้องพักสะอาดมาก ๆ เลย", "ราคา 500 บาท", "ฝักบัวพังใช้ไม่ได้"]
    text = " ".join(sentences)
    assert [text[start:stop] for start, stop in sentence_spans(text, "th")] == sentences
