import re
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from trodden.models.ontology.text import Corpus


@given(st.lists(st.text("abÉß1_- \n\xa0я", max_size=60), min_size=1))
def test_a_text_has_the_words_that_the_pattern_finds_in_it(texts):
    corpus = Corpus(texts)
    for text, weights in zip(texts, corpus.weights.toarray(), strict=True):
        found = {corpus.words[at] for at in weights.nonzero()[0]}
        assert found == set(re.findall(r"[^\W\d_][^\W_]{1,39}", text.lower()))


def test_other_scripts_have_their_words():
    assert Corpus(["緑茶ｾｯﾄ、USB"]).words == ["usb", "セッ", "ット", "緑", "緑茶", "茶", "茶セ"]
    assert Corpus(["हरी चाय।"]).words == ["चाय", "हरी"]


def test_words_keep_their_numbers_as_more_come():
    corpus = Corpus(f"every w{it} w{it // 2}" for it in range(9000))
    texts_with = Counter(corpus.words[at] for at in corpus.weights.indices)
    assert (len(texts_with), texts_with["every"], texts_with["w4000"]) == (9001, 9000, 3)
