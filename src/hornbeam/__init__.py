"""Turn any model's scores into sequences, on the CPU."""

from importlib import import_module
from typing import TYPE_CHECKING

from hornbeam._choices import Choices
from hornbeam._core.base.kernels import instruction_set
from hornbeam._matrix import beam_search, exhaustive, greedy
from hornbeam._options import Penalties, Stop
from hornbeam._required import Required
from hornbeam._results import Completion, Hypothesis, NoPathError, Step, Token, Transcript
from hornbeam._sample import sample, sampling_probs
from hornbeam._stepwise.beam_search import BeamSearch
from hornbeam._stepwise.decoder import StepwiseDecoder
from hornbeam._stepwise.sampler import Sampler
from hornbeam._tags import Span, tag_constraints, tag_spans
from hornbeam._text import TextStream
from hornbeam._viterbi import viterbi, viterbi_nbest
from hornbeam._vocabulary import Vocabulary
from hornbeam._words import Utterance, Word

if TYPE_CHECKING:
    from hornbeam._ctc.align import ctc_align
    from hornbeam._ctc.decoder import CtcDecoder
    from hornbeam._ctc.ngram_model import NgramModel
    from hornbeam._ctc.search import ctc_beam_search, ctc_greedy
    from hornbeam._ctc.stream import CtcStream
    from hornbeam._ctc.text import ctc_text, ctc_words
else:
    # To keep the import quick, each part of CTC is loaded when it is first used.
    _LAZY = {
        "CtcDecoder": "decoder",
        "CtcStream": "stream",
        "NgramModel": "ngram_model",
        "ctc_align": "align",
        "ctc_beam_search": "search",
        "ctc_greedy": "search",
        "ctc_text": "text",
        "ctc_words": "text",
    }

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module 'hornbeam' has no attribute {name!r}")
        found = globals()[name] = getattr(import_module(f"hornbeam._ctc.{_LAZY[name]}"), name)
        return found

    def __dir__():
        return [*{*globals(), *_LAZY}]


__version__ = "0.2.0"

__all__ = [
    "BeamSearch",
    "Choices",
    "Completion",
    "CtcDecoder",
    "CtcStream",
    "Hypothesis",
    "NgramModel",
    "NoPathError",
    "Penalties",
    "Required",
    "Sampler",
    "Span",
    "Step",
    "StepwiseDecoder",
    "Stop",
    "TextStream",
    "Token",
    "Transcript",
    "Utterance",
    "Vocabulary",
    "Word",
    "beam_search",
    "ctc_align",
    "ctc_beam_search",
    "ctc_greedy",
    "ctc_text",
    "ctc_words",
    "exhaustive",
    "greedy",
    "instruction_set",
    "sample",
    "sampling_probs",
    "tag_constraints",
    "tag_spans",
    "viterbi",
    "viterbi_nbest",
]
