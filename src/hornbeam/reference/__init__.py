"""Every decoder again, under the same name and signature, in plain vectorised NumPy.

These twins score every candidate. They are for reading, for testing and for timing against; the
fast decoders never fall back on them.
"""

from hornbeam._choices import Choices
from hornbeam._ctc.ngram_model import NgramModel
from hornbeam._ctc.text import ctc_text, ctc_words
from hornbeam._options import Penalties, Stop
from hornbeam._required import Required
from hornbeam._results import Completion, Hypothesis, NoPathError, Step, Token, Transcript
from hornbeam._tags import Span, tag_constraints, tag_spans
from hornbeam._vocabulary import Vocabulary
from hornbeam._words import Utterance, Word
from hornbeam.reference._beam_search import BeamSearch
from hornbeam.reference._ctc import ctc_beam_search, ctc_greedy
from hornbeam.reference._ctc_align import ctc_align
from hornbeam.reference._ctc_decoder import CtcDecoder
from hornbeam.reference._matrix import beam_search, exhaustive, greedy
from hornbeam.reference._sampler import Sampler
from hornbeam.reference._sampling import sample, sampling_probs
from hornbeam.reference._text import TextStream
from hornbeam.reference._viterbi import viterbi, viterbi_nbest

__all__ = [
    "BeamSearch",
    "Choices",
    "Completion",
    "CtcDecoder",
    "Hypothesis",
    "NgramModel",
    "NoPathError",
    "Penalties",
    "Required",
    "Sampler",
    "Span",
    "Step",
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
    "sample",
    "sampling_probs",
    "tag_constraints",
    "tag_spans",
    "viterbi",
    "viterbi_nbest",
]
