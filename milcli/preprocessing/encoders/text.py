"""Text: its sentences are the instances, and all the words of a bag are its covariates."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, Self
from unicodedata import normalize

import numpy as np

from milcli.data.arrays import Array, Matrix, offsets_of, squared_norms
from milcli.data.dataset import Column, Dataset
from milcli.data.state import State, conforms, require, shaped
from milcli.errors import InputError
from milcli.preprocessing.encoders.encoder import Encoded, Encoder, refuse_change
from milcli.preprocessing.encoders.networks import LIBRARIES, Network
from milcli.preprocessing.encoders.terms import Counts, commonest, pieces_of, sample_of, summed

BAG_TERMS = 1 << 15
INSTANCE_TERMS = 1 << 12  # the commonest of those; every method works through these, and only a linear one through all
PAIR_WEIGHT = 0.6  # pairs of words are many and rare, and at full weight they drown the words in small data
MANY_BAGS = 10
PAIR_RARITY = 4  # a pair must be in this many times as many bags as a word to rank with it
LONGEST_GRAM = 3  # characters
FEWEST_TEXTS = 20  # different ones; fewer phrases than these that repeat are categories

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Line_Break=Complex_Context}"
_LETTER = rf"[\w--[{_UNSPACED}]]"
_WORD = rf"{_LETTER}+(?:'{_LETTER}+)*|[{_UNSPACED}]\p{{M}}*|[!?\p{{Extended_Pictographic}}]"
_THAI_GAP = re.compile(r"(?<=[\u0e01-\u0e45\u0e47-\u0e4e]) (?=[\u0e01-\u0e2e\u0e40-\u0e44])")  # its full stop
_SEQUENCE = re.compile(r"[A-Z*_-]{6,}|[acgtun]{6,}")
_NAME_OF_IDS = re.compile(r"(?i:(\b|_)(id|key|code|ref|reference|name)s?$)|[a-z]I[Dd]$")
_NAME_OF_TEXT = re.compile(r"(?i)(\b|_)(text|sentence|review|document|abstract|comment|message|memo|note)s?$")
_FORM = {"terms": [str], "weights": np.ndarray, "characters": bool, "splits": bool}


@dataclass(frozen=True, eq=False)
class TextEncoder(Encoder):
    """TF-IDF in which a term counts once, scaled to length 1; or for the instances, a network's vectors."""

    kind = "text"
    terms: tuple[str, ...]  # the commonest first
    weights: Array  # (terms,)
    characters: bool  # whether terms are runs of characters, and not words and pairs of words
    splits: bool  # whether every row is a document, to be cut into sentences
    language: str = "en"  # of the rules that find sentences
    network: Network | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.network.axes if self.network else self.terms[:INSTANCE_TERMS]

    @property
    def covariate_columns(self) -> tuple[str, ...]:
        return self.terms

    @property
    def made_with(self) -> dict[str, str]:
        return {"language": self.language} | ({"encoder": self.network.name} if self.network else {})

    @property
    def libraries(self) -> tuple[str, ...]:
        return ("sentencex", *(LIBRARIES if self.network else ()))

    @classmethod
    def recognises(cls, column: Column) -> bool:
        """Phrases or biological sequences, if they seldom repeat. Ids have digits, or no spaces."""
        texts, counts = sample_of(column), column.counts()[(column.distinct != "") & (column.counts() > 0)]
        if not texts:
            return False
        words = np.mean([_words_in(text) for text in texts])
        if words >= 8 or is_named_like_ids(column.name):
            return bool(words >= 8)
        is_enough = len(counts) >= FEWEST_TEXTS or _NAME_OF_TEXT.search(column.name) is not None
        varied = is_enough and np.mean(counts == 1) > 0.25
        if varied and np.mean([bool(_SEQUENCE.fullmatch(text)) for text in texts]) >= 0.9:
            return True
        return bool((words >= 1.5 and varied) or (words >= 3 and len(counts) > 5 * FEWEST_TEXTS))

    @classmethod
    def faults(cls, column: Column, dataset: Dataset) -> dict[int, str]:
        """A blank beside other features or rows is only a blank."""
        if len(dataset.features) > 1:
            return {}
        filled = np.array([bool(text.strip()) for text in column.distinct])[column.codes]
        starts = dataset.offsets[:-1]
        return dict.fromkeys(starts[~np.logical_or.reduceat(filled, starts)].tolist(), "the document is empty")

    @classmethod
    def fit(cls, column: Column, dataset: Dataset, options: Mapping[str, Any]) -> Self:
        characters = bool(np.mean([len(_spaced(text)) for text in sample_of(column)] or [1]) < 1.5)
        language = options.get("language") or "en"
        corpus = _corpus(tuple(column.distinct), characters, language)
        bags = _shared_terms(corpus.counts, corpus.offsets, column.codes, dataset.offsets)
        terms = commonest({term: n / PAIR_RARITY if " " in term else n for term, n in bags.items()}, BAG_TERMS)
        rarity = 1 + np.log((1 + len(dataset)) / (1 + np.array([bags.get(term, 0) for term in terms])))
        weights = rarity * [PAIR_WEIGHT if " " in term else 1 for term in terms]
        splits = not characters and len(column) == len(dataset) and _is_the_main_text(column, dataset)
        network = Network.named(options["encoder"], "text") if options.get("encoder") else None
        return cls(terms, weights.astype(np.float32), characters, splits, language, network)

    def transform(self, column: Column, dataset: Dataset) -> Encoded:
        corpus = _corpus(tuple(column.distinct), self.characters, self.language)
        sentences, starts = pieces_of(column.codes, corpus.offsets)
        counts = corpus.counts.of_terms(self.terms)
        covariates = self._weighted(summed(counts, sentences, starts[dataset.offsets]))
        # A bag that is nothing but one text is a document, also for a model that was given sentences.
        cut = (self.splits | ((dataset.sizes == 1) & (len(dataset.features) == 1))).repeat(dataset.sizes)
        owners = np.arange(len(column)).repeat(np.diff(starts))
        firsts = np.flatnonzero(cut[owners] | (np.diff(owners, prepend=-1) > 0))
        rows = owners[firsts]
        texts = np.where(cut[rows], corpus.sentences[sentences[firsts]], column.cells()[rows])
        if self.network:
            matrix = self.network.of_texts(texts.tolist())
        else:
            matrix = self._weighted(summed(counts[:, :INSTANCE_TERMS], sentences, np.append(firsts, len(sentences))))
        if cut.all() and not self.characters:
            return Encoded(matrix, rows, covariates, texts)
        return Encoded(matrix, rows if len(rows) > len(column) else None, covariates)

    def given(self, options: Mapping[str, Any]) -> Self:
        refuse_change(options, "language", self.language, f"sentences of the language {self.language}")
        if not options.get("encoder"):
            return self
        if self.network is None:
            raise InputError("The model was trained without --encoder. Leave it out, or train again.")
        return replace(self, network=self.network.found_at(options["encoder"], "text"))

    def state(self) -> State:
        return vars(self) | {"terms": list(self.terms), "network": self.network and self.network.state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        require(conforms(state, _FORM | {"language": str, "network": (None, dict)}) and state["terms"])
        shaped(state["weights"], len(state["terms"]))
        network = None if state["network"] is None else Network.from_state(state["network"])
        settings = state["characters"], state["splits"], state["language"]
        return cls(tuple(state["terms"]), state["weights"], *settings, network)

    def _weighted(self, counts: Matrix) -> Matrix:
        counts.data = self.weights[counts.indices]
        counts.data /= np.sqrt(squared_norms(counts)).repeat(np.diff(counts.indptr))
        return counts


def is_named_like_ids(name: str) -> bool:
    return _NAME_OF_IDS.search(name) is not None


def sentence_spans(text: str, language: str = "en") -> list[tuple[int, int]]:
    """Where each sentence starts and stops; there is at least one. In a list with no full stops, each line is one."""
    import sentencex

    spans, text = [], _THAI_GAP.sub("\n", text) if language == "th" else text
    for found in sentencex.get_sentence_boundaries(language, text):
        piece = r"(?s)\S(?:.*\S)?" if found["boundary_symbol"] else r"\S(?:.*\S)?"
        spans += [each.span() for each in re.compile(piece).finditer(text, found["start_index"], found["end_index"])]
    return [(start, stop) for start, stop in spans if _word().search(text, start, stop)] or [(0, len(text))]


class _Corpus(NamedTuple):
    sentences: Array  # of all texts
    offsets: Array  # (texts + 1,)
    counts: Counts  # of the sentences


@lru_cache(maxsize=4)
def _corpus(texts: tuple[str, ...], characters: bool, language: str) -> _Corpus:
    spans = [[(0, len(text))] if characters else sentence_spans(text, language) for text in texts]
    sentences = [" ".join(text[a:b].split()) for text, own in zip(texts, spans, strict=True) for a, b in own]
    counts = Counts.of(map(_grams if characters else _words_and_pairs, sentences))
    return _Corpus(np.array(sentences, object), offsets_of(list(map(len, spans))), counts)


@cache
def _word() -> Any:
    """In scripts that have no spaces each character is a word, so that pairs stand in for the real words."""
    import regex

    return regex.compile(_WORD, regex.VERSION1)


def _words_and_pairs(sentence: str) -> list[str]:
    words = _word().findall(normalize("NFKC", sentence).casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    return [*words, *map(" ".join, pairwise(words))]


def _grams(text: str) -> list[str]:
    text = normalize("NFKC", text).casefold().replace(" ", "_")
    return [text[at : at + size] for size in range(1, LONGEST_GRAM + 1) for at in range(len(text) - size + 1)]


def _spaced(text: str) -> list[str]:
    """The start of a text, cut at its spaces, and in a script that has none, after every third character."""
    start = text[:500]
    if start.isascii():
        return start.split()
    import regex

    return list(regex.findall(rf"[{_UNSPACED}]{{1,3}}|[^\s{_UNSPACED}]+", start))


def _words_in(text: str) -> int:
    return sum(any(map(str.isalpha, word)) and not any(map(str.isdigit, word)) for word in _spaced(text))


def _shared_terms(counts: Counts, sentences_of: Array, codes: Array, offsets: Array) -> dict[str, int]:
    """The terms of several texts, and how many bags have each. Bags with the same texts count once.

    The words of one text stay private, however often it is copied, unless many different bags have it.
    """
    bags = dict.fromkeys(tuple(sorted(own.tolist())) for own in np.split(codes, offsets[1:-1]))
    sentences, starts = pieces_of(np.concatenate(list(bags)), sentences_of)
    found = counts.shared_terms(sentences, starts[offsets_of(list(map(len, bags)))])
    of_several_texts = counts.shared_terms(*pieces_of(np.unique(codes), sentences_of))
    return {term: n for term, n in found.items() if term in of_several_texts or n >= MANY_BAGS}


def _is_the_main_text(column: Column, dataset: Dataset) -> bool:
    """Only one column can be cut into instances: a molecule or a picture, or else the longest text."""
    if any(other.kind in ("smiles", "image") for other in dataset.columns.values()):
        return False
    texts = [other for other in dataset.columns.values() if other.kind == column.kind]
    return max(texts, key=lambda other: other.counts() @ list(map(len, other.distinct))).name == column.name
