"""The schemes for tagging spans, and how to read a model's labels by them."""

import re
from typing import Any, NamedTuple

from hornbeam._args.scalars import one_of

SERVICE, UNREADABLE = "#", "?"  # the roles of labels that are not tags


class Tag(NamedTuple):
    name: str
    role: str  # its letter, in capitals
    type: str = ""


class Scheme(NamedTuple):
    """Which roles a scheme has, and which of them need a neighbour of the same type."""

    roles: str
    needs_before: str = ""  # these come only after one of `leads`
    needs_after: str = ""  # these come only before one of `follows`
    leads: str = ""
    follows: str = ""


SCHEMES = {
    "IO": Scheme("I"),
    "IOB2": Scheme("BI", needs_before="I", leads="BI"),
    "IOB1": Scheme("BI", needs_before="B", leads="BI"),
    "IOE2": Scheme("IE", needs_after="I", follows="IE"),
    "IOE1": Scheme("IE", needs_after="E", follows="IE"),
    "BIOES": Scheme("BIES", needs_before="IE", leads="BI", needs_after="BI", follows="IE"),
    "BILOU": Scheme("BILU", needs_before="IL", leads="BI", needs_after="BI", follows="IL"),
    "BMES": Scheme("BMES", needs_before="ME", leads="BM", needs_after="BM", follows="ME"),
}
_SYNONYMS = {
    "BIO": "IOB2",
    "IOE": "IOE2",
    "IOBES": "BIOES",
    "BIOUL": "BILOU",
    "BILUO": "BILOU",
    "BMESO": "BMES",
}

_SERVICE = re.compile(r"\[.*\]|<.*>|@@.*@@|_*(PAD|PADDING|UNK|CLS|SEP)_*", re.IGNORECASE)
_SERVICE_OR_TYPE = re.compile(r"X|_*(START|STOP|END|BOS|EOS)_*", re.IGNORECASE)
_LAYOUTS = (
    re.compile(r"(?P<role>[BIMESLUbimeslu])(?:[-_](?P<type>.+))?", re.DOTALL),  # B-PER
    re.compile(r"(?:(?P<type>.+)[-_])?(?P<role>[BIMESLUbimeslu])", re.DOTALL),  # PER-B
)


def check_scheme(scheme: Any) -> str | None:
    if scheme is None:
        return None
    names = [*SCHEMES, *_SYNONYMS]
    name = one_of("scheme", scheme.upper() if isinstance(scheme, str) else scheme, names)
    return _SYNONYMS.get(name, name)


def read_tags(names: list[str], scheme: str | None) -> list[Tag]:
    """Take labels apart. Those of a scheme that is given must have its roles."""
    layouts = ([layout.fullmatch(name.strip()) for name in names] for layout in _LAYOUTS)
    matches = min(layouts, key=lambda matches: matches.count(None))
    has_roles = any(matches)
    tags = [
        Tag(name, found["role"].upper(), found["type"] or "")
        if found
        else _without_role(name, has_roles, scheme)
        for name, found in zip(names, matches, strict=True)
    ]
    if {tag.role for tag in tags} - {"O"} == {SERVICE}:
        raise ValueError("labels has no tag for a span: those in brackets count as service labels")
    if scheme is not None and (odd := _stranger(tags, scheme)):
        raise ValueError(f"the scheme {scheme} has no {odd.role}, but labels has {odd.name!r}")
    return tags


def _without_role(name: str, others_have_roles: bool, scheme: str | None) -> Tag:
    word = name.strip()
    if word in ("O", "o"):
        return Tag(name, "O")
    if _SERVICE.fullmatch(word) or (others_have_roles and _SERVICE_OR_TYPE.fullmatch(word)):
        return Tag(name, SERVICE)
    return Tag(name, "I", word) if word and scheme == "IO" else Tag(name, UNREADABLE)


def refuse_unreadable(tags: list[Tag]) -> None:
    for tag in tags:
        if tag.role == UNREADABLE:
            raise ValueError(
                f"cannot read the label {tag.name!r}: expected 'O', or one of B, I, M, E, S, L and "
                "U with the type, as in 'B-PER'; if the labels are bare types, pass scheme='IO'"
            )


def choose_scheme(tags: list[Tag], scheme: str | None) -> Scheme:
    """The scheme given, or else the first under which every label could be used."""
    fitting = [scheme] if scheme else [name for name in SCHEMES if not _stranger(tags, name)]
    if not fitting:
        letters = ", ".join(sorted({tag.role for tag in tags} - {"O", SERVICE}))
        raise ValueError(f"labels mixes two schemes: none has all of {letters}")
    flaws = []
    for name in fitting:
        if not (flaw := _unusable(tags, name)):
            return SCHEMES[name]
        flaws.append(flaw)
    raise ValueError(flaws[0])


def _stranger(tags: list[Tag], scheme: str) -> Tag | None:
    roles = SCHEMES[scheme].roles + "O" + SERVICE + UNREADABLE
    return next((tag for tag in tags if tag.role not in roles), None)


def _unusable(tags: list[Tag], name: str) -> str | None:
    """Say which label, if any, lacks the tag that its spans would have to start or end with."""
    scheme, known = SCHEMES[name], {(tag.role, tag.type) for tag in tags}
    sides = (scheme.needs_before, scheme.leads), (scheme.needs_after, scheme.follows)
    for needy, neighbours in filter(all, sides):
        (partner,) = set(neighbours) - set(needy)
        for tag in tags:
            if tag.role in needy and (partner, tag.type) not in known:
                return (
                    f"the label {tag.name!r} could never be used in {name}: "
                    f"its type has no {partner}"
                )
    return None
