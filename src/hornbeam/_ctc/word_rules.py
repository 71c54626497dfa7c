"""What a text's score depends on, spelled as one model's labels spell it."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from operator import methodcaller

from hornbeam._args.ctc import Weights, check_texts
from hornbeam._args.labels import BOM
from hornbeam._args.scalars import brief
from hornbeam._core.ctc.ngram_words import WordTrie
from hornbeam._core.ctc.spellings import Spellings, trie_of
from hornbeam._core.ctc.word_scorer import WordScorer
from hornbeam._ctc.labels import GAP, Alphabet
from hornbeam._ctc.ngram_model import NgramModel
from hornbeam._ctc.ngram_words import fold
from hornbeam._words import Utterance

_KEPT = 8  # alphabets and lexicons, so that a decoder for each request need not read them again


class WordRules:
    """A decoder's settings, checked against its labels and put in their case.

    Attributes:
        lexicon: The words that the labels can spell, or None for all.
        hotwords: Each as UTF-8, with `GAP` between its words if the labels have word marks.
        longest: No hotword has more words.
    """

    def __init__(
        self,
        alphabet: Alphabet,
        frame_seconds: float,
        weights: Weights,
        lm: NgramModel | None,
        lexicon: frozenset[str] | None,
        hotwords: Sequence[str],
    ) -> None:
        self.alphabet, self.frame_seconds, self.weights = alphabet, frame_seconds, weights
        self.spellings = _spellings(alphabet, True)
        self.model = None if lm is None else lm._in_case(alphabet.case)
        if self.model is not None:
            _spellable("the language model", self.model._sample, alphabet)
        self.lexicon: frozenset[bytes] | None
        self.lexicon, in_lexicon = (None, None) if lexicon is None else _lexicon(lexicon, alphabet)
        self.hotwords = _hotwords(hotwords, alphabet)
        boundary = GAP if alphabet.has_word_marks else b""  # which is found around every byte
        self.longest = 1 + max(map(methodcaller("count", boundary), self.hotwords), default=-1)
        self.scorer = WordScorer(
            self.spellings,
            alphabet.has_word_marks,
            weights,
            self.model,
            in_lexicon,
            trie_of(self.hotwords) if self.hotwords else None,
            self.longest,
        )

    def utterance(
        self,
        tokens: list[int],
        acoustic_score: float,
        frames: list[int],
        ends: list[int],
        text_score: float,
        lm_score: float,
    ) -> Utterance:
        words = self.alphabet.words(tokens, frames, ends, self.frame_seconds)
        text = self.alphabet.separator.join([word.text for word in words])
        return Utterance(text, words, acoustic_score + text_score, acoustic_score, lm_score)


@lru_cache(2 * _KEPT)
def _spellings(alphabet: Alphabet, with_gaps: bool) -> Spellings:
    spellings = alphabet.spellings
    return Spellings(spellings if with_gaps else [each.replace(GAP, b"") for each in spellings])


@lru_cache(_KEPT)
def _lexicon(lexicon: frozenset[str], alphabet: Alphabet) -> tuple[frozenset[bytes], WordTrie]:
    entries = (entry.lstrip(BOM).strip() for entry in check_texts("lexicon", lexicon))
    words = {fold(entry, alphabet.case) for entry in entries} - {""}
    can_spell = _spellings(alphabet, True).can_spell
    phrases = [word for word in words if " " in word or "\t" in word]
    if phrases := [phrase for phrase in phrases if not can_spell(_encode(phrase))]:
        raise ValueError(
            f"the lexicon's entry {brief(min(phrases))} is not one word: list each word by "
            "itself, without a count or spelling. A phrase can be a hotword"
        )
    spelled = _spellable("the lexicon", words, alphabet)
    return frozenset(spelled), trie_of(spelled)


def _spellable(name: str, words: Collection[str], alphabet: Alphabet) -> list[bytes]:
    """Return those of the words that the labels can spell, which must be half or more."""
    can_spell = _spellings(alphabet, True).can_spell
    spelled = list(filter(can_spell, map(_encode, words)))
    if 2 * len(spelled) < len(words):
        example = min(word for word in words if not can_spell(_encode(word)))
        raise _cannot_spell(f"most words of {name}, such as {brief(example)}", alphabet)
    return spelled


def _hotwords(hotwords: Sequence[str], alphabet: Alphabet) -> list[bytes]:
    text = "\n".join(map(" ".join, map(str.split, hotwords))).replace(BOM, "")
    lines = _encode(fold(text, alphabet.case))
    phrases = (lines.replace(b" ", GAP) if alphabet.has_word_marks else lines).split(b"\n")
    verdicts = list(map(_spellings(alphabet, alphabet.has_word_marks).can_spell, phrases))
    if not all(verdicts):
        raise _cannot_spell(f"the hotword {brief(hotwords[verdicts.index(False)])}", alphabet)
    return list(filter(None, phrases))


def _encode(word: str) -> bytes:
    return word.encode(errors="surrogatepass")


def _cannot_spell(what: str, alphabet: Alphabet) -> ValueError:
    cure = "check for digits, punctuation, letter case or a script that the labels lack"
    if not alphabet.has_word_marks:
        cure += (
            ". These labels have no word marks, so each token counts as a word; if they are the "
            'letters of words, pass delimiter=" "'
        )
    return ValueError(f"the labels cannot spell {what}: {cure}")
