"""CTC decoding into words, with every extension of every text scored."""

from typing import NamedTuple

import numpy as np

from hornbeam._args.arrays import Floats
from hornbeam._args.ctc import CtcOptions, Runs
from hornbeam._args.scores import Scores
from hornbeam._ctc import decoder
from hornbeam._ctc.labels import GAP
from hornbeam._ctc.stream import ChunkSearch
from hornbeam._ctc.word_rules import WordRules
from hornbeam._words import Utterance
from hornbeam.reference._ctc import Alignment, read_runs
from hornbeam.reference._ctc_texts import Text, TextScorer
from hornbeam.reference._rows import each_item, log_probs, read


class _Mass(NamedTuple):
    """Some alignments: their summed log-probability, and the best of them with its own."""

    total: float
    best: float
    alignment: Alignment

    def plus(self, other: "_Mass | None") -> "_Mass":
        if other is None:
            return self
        better = self if self.best > other.best else other
        return better._replace(total=float(np.logaddexp(self.total, other.total)))


_Endings = dict[int, _Mass]  # by the token of the last frame, which may be the blank
_Beam = dict[Text, _Endings]


class _Progress(NamedTuple):
    beam: _Beam
    frames: int
    cut: int  # the words before this frame have been given out


class CtcDecoder(decoder.CtcDecoder):
    """The twin of `hornbeam.CtcDecoder`. It prunes in its own way, so only exact searches agree."""

    @staticmethod
    def _search(
        scores: Scores, rules: WordRules, options: CtcOptions, workers: int
    ) -> list[Utterance] | list[list[Utterance]]:
        search = _Search(scores, rules, options)

        def solve(item: int) -> list[Utterance]:
            return search.results(search.feed(search.start, scores, item))

        return each_item(scores, workers, solve)

    @staticmethod
    def _chunk_search(options: CtcOptions, scores: Scores, rules: WordRules) -> ChunkSearch:
        return _Stream(scores, rules, options)


class _Search:
    def __init__(self, scores: Scores, rules: WordRules, options: CtcOptions) -> None:
        self.rules, self.options, self.scorer = rules, options, TextScorer(rules)
        self.blank = options.blank % max(1, scores.width)
        spellings = rules.alphabet.spellings
        self.marks_ends = sum(each.endswith(GAP) - each.startswith(GAP) for each in spellings) > 0
        completions = self.scorer.completions
        is_closed = completions and rules.weights.lm_weight and completions[b""] == -np.inf
        self.forbids = rules.lexicon is not None or bool(is_closed)  # some words are impossible
        self.start = _Progress({Text((), b""): {self.blank: _Mass(0.0, 0.0, ())}}, 0, 0)

    def feed(self, progress: _Progress, scores: Scores, item: int) -> _Progress:
        rows, beam = (
            log_probs(read(scores, item, scores.positions(item)), scores.kind),
            progress.beam,
        )
        for frame, row in enumerate(rows, progress.frames):
            beam = self.select(self.expand(beam, frame, row))
        return _Progress(beam, progress.frames + len(rows), progress.cut)

    def expand(self, beam: _Beam, frame: int, row: Floats) -> _Beam:
        # If the likely tokens spell an impossible word, the blank is the way out.
        origin = row[self.blank] if self.forbids else row.max()
        tokens = np.flatnonzero((row >= origin - self.options.prune) & (row > -np.inf))
        after: _Beam = {}
        for token, log_prob in zip(tokens.tolist(), row[tokens].tolist(), strict=True):
            for text, endings in beam.items():
                longer = text.followed_by(self.rules.alphabet.spellings[token])
                for last, (total, best, alignment) in endings.items():
                    target = after.setdefault(text if token == last else longer, {})
                    runs = alignment if token == last else (alignment, token, frame)
                    mass = _Mass(total + log_prob, best + log_prob, runs)
                    target[token] = mass.plus(target.get(token))
        return after

    def select(self, beam: _Beam) -> _Beam:
        """Keep the best texts without the hope of a hotword, and with it, and one that can end."""
        totals = {text: _sum(endings).total for text, endings in beam.items()}
        sure = {text: totals[text] + self.scorer.guess(text, False) for text in beam}
        hoped = {text: totals[text] + self.scorer.guess(text, True) for text in beam}
        floor = max(sure.values(), default=0) - self.options.prune
        kept: list[Text] = []
        for scores in sure, hoped:
            ranked = sorted(beam, key=scores.__getitem__, reverse=True)[: self.options.k]
            kept += [text for text in ranked if scores[text] >= floor and scores[text] > -np.inf]
        if self.forbids:
            whole = {text: totals[text] + self.scorer.score(text.finished) for text in beam}
            able = [text for text in beam if not (self.marks_ends and text.rest)]  # to go on
            kept += sorted(able, key=whole.__getitem__, reverse=True)[:1]
        if self.options.n_best == 1 and self.options.prune < np.inf:
            leaders: dict[object, Text] = {}
            for text in kept[:]:
                leader = leaders.setdefault(self.scorer.future(text), text)
                lead = (hoped[leader] - totals[leader]) - (hoped[text] - totals[text])
                if leader != text and _beats(beam[leader], beam[text], lead):
                    kept.remove(text)
        return {text: beam[text] for text in kept}

    def results(self, progress: _Progress) -> list[Utterance]:
        masses: dict[tuple[str, ...], _Mass] = {}
        for text, endings in progress.beam.items():
            masses[text.finished] = _sum(endings).plus(masses.get(text.finished))
        scores = {words: mass.total + self.scorer.score(words) for words, mass in masses.items()}
        found = []
        for words in sorted(masses, key=scores.__getitem__, reverse=True)[: self.options.n_best]:
            if scores[words] > -np.inf:
                total, _, alignment = masses[words]
                tokens, frames, ends = self.runs(alignment, progress.frames, progress)
                terms = self.scorer.score(words), self.scorer.lm_score(words)
                found.append(self.rules.utterance(tokens, total, frames, ends, *terms))
        return found

    def runs(self, alignment: Alignment, end: int, progress: _Progress) -> Runs:
        return read_runs(alignment, end, self.blank, progress.cut)


class _Stream(_Search):
    def __init__(self, scores: Scores, rules: WordRules, options: CtcOptions) -> None:
        super().__init__(scores, rules, options)
        self.after = {0: self.start}  # by the number of pushes

    def push(self, chunk: Scores, pushes: int) -> Runs | None:
        before = self.after[pushes]
        with np.errstate(over="ignore", invalid="ignore"):
            now = self.feed(before, chunk, 0)
        run, spellings = _shared_start(now.beam), self.rules.alphabet.spellings
        while run and run[0] and run[2] > now.cut:
            if spellings[run[1]].startswith(GAP) or spellings[run[0][1]].endswith(GAP):
                self.after = {pushes: before, pushes + 1: now._replace(cut=run[2])}
                return self.runs(run[0], run[2], now)
            run = run[0]
        self.after = {pushes: before, pushes + 1: now}
        return None

    def pending(self, pushes: int) -> Runs:
        now = self.after[pushes]
        best = next((_sum(endings).alignment for endings in now.beam.values()), ())
        return self.runs(best, now.frames, now)

    def finish(self, pushes: int) -> list[Utterance]:
        return self.results(self.after[pushes])


def _sum(endings: _Endings) -> _Mass:
    first, *rest = endings.values()
    for mass in rest:
        first = mass.plus(first)
    return first


def _beats(endings: _Endings, others: _Endings, lead: float) -> bool:
    return all(
        last in endings and endings[last].total + lead >= other.total
        for last, other in others.items()
    )


def _shared_start(beam: _Beam) -> Alignment:
    alignments = [mass.alignment for endings in beam.values() for mass in endings.values()]
    while all(alignments) and len(set(map(id, alignments))) > 1:
        latest = max(alignment[2] for alignment in alignments)
        alignments = [each[0] if each[2] == latest else each for each in alignments]
    return alignments[0] if alignments and all(alignments) else ()
