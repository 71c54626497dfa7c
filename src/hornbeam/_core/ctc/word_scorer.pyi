from typing import final

from hornbeam._args.ctc import Weights
from hornbeam._core.ctc.ngram_words import WordTrie
from hornbeam._core.ctc.scorer import Scorer
from hornbeam._core.ctc.spellings import Spellings
from hornbeam._ctc.ngram_model import NgramModel

@final
class WordScorer(Scorer):
    def __init__(
        self,
        spellings: Spellings,
        has_word_marks: bool,
        weights: Weights,
        model: NgramModel | None,
        lexicon: WordTrie | None,
        hotwords: WordTrie | None,
        longest: int,
    ) -> None: ...
