"""What each label of a CTC model spells, and where words part."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any, Literal

from hornbeam._args.arrays import as_integers
from hornbeam._args.labels import BOM, check_labels, remembered
from hornbeam._args.scalars import brief, instance
from hornbeam._core.ctc.words import timed_words
from hornbeam._tokenizer import from_byte_token
from hornbeam._words import Word

Labels = str | Sequence[str] | Mapping[Any, Any]

GAP = b"\xff"  # parts words in a spelling. No UTF-8 has this byte, so any character can be text
_INVALID = b"\xfe"  # stands in for the byte token <0xFF>, and decodes as that would

_SERVICE = frozenset(("<s>", "</s>", "<sos/eos>", "<pad>", "[pad]", "[cls]", "[sep]"))
_BRACKETED = re.compile(r"<.+>|\[.+\]")  # a label such as <unk>, or the mark </w>
_SUFFIXES = (".json", ".txt", ".model", ".vocab", ".yaml", ".yml", ".csv", ".tsv")
_NUMBERED = re.compile(r"(.+)[ \t,;]-?\d+(?:\.\d+)?\s*|\d+[ \t,;](.+)")  # an id, count or score
_AFFIXES = (" ", "▁", "</w>")  # marks that part words wherever they stand in a label


class Alphabet:
    """A model's labels, as read by `read_alphabet`.

    Attributes:
        labels: As they were given, in id order.
        spellings: For each column its UTF-8, with `GAP` wherever words part: before it, inside it
            or after it. Empty for the blank and for service labels.
        has_word_marks: If not, each token is a word, as are one character's byte tokens.
        separator: What stands between the words of a text.
    """

    def __init__(self, labels: list[str], texts: list[str], delimiter: str | None) -> None:
        """`texts` has each column's label, or nothing for one that is never printed."""
        mark = delimiter or _word_mark(texts)
        self.labels = labels
        self.spellings = _spell(texts, mark, is_only_mark=delimiter is not None)
        self.has_word_marks = mark is not None
        self.separator = " " if self.has_word_marks else ""
        self._texts = texts
        self._by_id = dict(enumerate(self.spellings))  # unlike a list, it has no entry at -1

    @cached_property
    def case(self) -> Literal["lower", "upper"] | None:
        """The case of all the letters, bracketed labels aside; None if they have both or none."""
        letters = _BRACKETED.sub("", "\n".join(self._texts))
        if letters.islower():
            return "lower"
        return "upper" if letters.replace("ß", "").isupper() else None  # capitals keep their ß

    def text(self, tokens: Sequence[int]) -> str:
        """Return the words that tokens spell, joined."""
        words = filter(None, b"".join(self._look_up(tokens)).split(GAP))
        return self.separator.encode().join(words).decode(errors="replace")

    def words(
        self,
        tokens: Sequence[int],
        frames: Sequence[int],
        ends: Sequence[int],
        frame_seconds: float,
        confidences: Sequence[float] | None = None,
    ) -> list[Word]:
        """Return the words that tokens spell, timed by the tokens that give them text."""
        spellings = self._look_up(tokens)
        return timed_words(Word, spellings, GAP[0], frames, ends, frame_seconds, confidences)

    def _look_up(self, tokens: Sequence[int]) -> Sequence[bytes]:
        try:
            if len(tokens) > 1:
                return itemgetter(*tokens)(self._by_id)  # type: ignore[no-any-return]
            return [self._by_id[token] for token in tokens]
        except (KeyError, TypeError):
            pass  # the check below says which token is wrong
        ids = as_integers("tokens", tokens, len(self.spellings) - 1)
        return [self.spellings[token] for token in ids]


@remembered
def read_alphabet(
    labels: Labels, delimiter: str | None, width: int | None, blank: int | None
) -> Alphabet:
    """Read labels, and check them against a matrix.

    Args:
        labels: A string or list in id order, or a mapping between ids and labels.
        delimiter: The label that parts words, or None to read the convention off the labels.
        width: How many columns the matrix has, or None to leave the labels uncounted.
        blank: Its column, if known. One that counts from the end needs `width` to be placed.
    """
    if delimiter is not None and not instance("delimiter", delimiter, str):
        raise ValueError("delimiter is empty; leave it out, or give the label that parts words")
    names = _without_line_ends(check_labels(_letters(labels)))
    _refuse_numbered(names)
    texts = ["" if name.lower() in _SERVICE and name != delimiter else name for name in names]
    if width:
        blank = None if blank is None else blank % width
        _check_count(names, width, blank)
        texts = [*texts, ""][:width]
    if blank is not None and 0 <= blank < len(texts):
        texts[blank] = ""
    return Alphabet(names, texts, delimiter)


def _letters(labels: object) -> object:
    """Take a string for an alphabet, unless it names a file."""
    if not isinstance(labels, str | os.PathLike):
        return labels
    if not isinstance(labels, str) or labels.lower().endswith(_SUFFIXES) or os.path.exists(labels):
        raise ValueError(
            f"labels is {brief(labels)}, which names a file; pass what the file holds, as a list "
            "or a dict: json.load reads a vocab.json"
        )
    letters = labels.removeprefix(BOM).rstrip("\r\n")
    if max(letters.count("\n"), letters.count("\r")) > 1:
        raise ValueError(
            f"labels is {brief(labels)}, a string of several lines; pass a list or a dict, as "
            "str.splitlines or json.loads makes of it"
        )
    return list(letters)


def _without_line_ends(names: list[str]) -> list[str]:
    """Labels that were read as the lines of a file may still have their line ends."""
    together = "".join(names)
    if max(together.count("\n"), together.count("\r")) >= max(2, len(names) // 2):
        return [name.rstrip("\r\n") for name in names]
    return names


def _refuse_numbered(names: list[str]) -> None:
    """Such lines need not be in id order, and their number need not be an id."""
    last = [*filter(None, names)][-4:]
    stems = {line[1] or line[2] for line in map(_NUMBERED.fullmatch, last) if line}
    if len(stems) == len(last) > 1:  # "class 1" and "class 2" are labels
        raise ValueError(
            f"labels has entries such as {brief(last[-1])}, which look like lines of a tokens.txt: "
            "a label and a number; split each line, and pass the labels alone or a dict of ids"
        )


def ends_in_empty_line(names: Sequence[str]) -> bool:
    """Whether the last label is only what `split` leaves after a file's last line."""
    return len(names) > 1 and not names[-1] and names.count("") == 1


def _check_count(names: list[str], width: int, blank: int | None) -> None:
    aside = ""
    if ends_in_empty_line(names) or (len(names) > width and not names[-1]):
        aside = " (and an empty last one; write '<pad>' if that is a column)"
        names = names[: max((count for count, name in enumerate(names, 1) if name), default=0)]
    spare = [name for name in names[width:] if name.lower() not in _SERVICE]
    if not spare and len(names) >= width - (blank == width - 1):
        return
    if len(names) == width - 1:
        cure = f"if the blank has no label, insert one for it at {blank}"
    elif spare:
        cure = f"if the model has no columns for {brief(spare)}, leave them out"
    else:
        cure = "if the tokenizer has added tokens, include them"
    raise ValueError(
        f"there are {len(names)} labels{aside}, but the matrix has {width} columns: {cure}. "
        "Otherwise check that these are this model's labels, and that the matrix is "
        "[frames, labels] and not transposed"
    )


def _word_mark(texts: list[str]) -> str | None:
    """Return the mark by which these labels part words, if they have one."""
    present = set(texts)
    lines = "\n".join(("", *present, ""))

    def pieces(mark: str) -> int:
        opening, closing = lines.count(f"\n{mark}"), lines.count(f"{mark}\n")
        return {"##": opening, "</w>": closing}.get(mark, max(opening, closing)) - (mark in present)

    # A large set of pieces has the others' marks as text, as CLIP's has "###", so they vote.
    commonest = max(("▁", " ", "##", "</w>"), key=pieces)
    if pieces(commonest):
        return commonest
    if " " in present or "\n<space>\n" in lines.lower():
        return " "
    is_ocr_set = present >= {"{", "}"}  # it has "|" as it has all of ASCII
    lone_marks = ("▁", "</w>") if is_ocr_set else ("▁", "</w>", "|")
    return next((mark for mark in lone_marks if mark in present), None)


def _spell(texts: list[str], mark: str | None, is_only_mark: bool) -> list[bytes]:
    """Return each label's spelling. Unless `mark` is the only one, spaces part words too."""
    spellings = [_as_bytes(text, is_only_mark) if "<" in text else text.encode() for text in texts]
    if mark is None:
        return list(map(_as_word, spellings))
    if not is_only_mark:
        spellings = [each.replace(b" ", GAP) for each in spellings]
    code = mark.encode()
    if mark in _AFFIXES:
        return [each.replace(code, GAP) for each in spellings]
    if mark == "##" and not is_only_mark:
        return [each[2:] if each[:2] == code != each else each and GAP + each for each in spellings]
    return [GAP if each == code else each for each in spellings]


def _as_bytes(text: str, is_only_mark: bool) -> bytes:
    if text.lower() == "<space>" and not is_only_mark:
        return GAP
    return from_byte_token(text.encode()).replace(GAP, _INVALID)


def _as_word(spelling: bytes) -> bytes:
    """Make a label a word of its own, unless it is one byte of a longer character."""
    if len(spelling) == 1 and not spelling.isascii():
        leads = spelling >= b"\xc0"
        return GAP + spelling if leads else spelling
    return spelling and GAP + spelling + GAP
