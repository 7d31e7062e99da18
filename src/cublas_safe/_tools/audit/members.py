"""Leaves only the data members in a C++ structure, and moves the types that it defines out."""

import re
from collections.abc import Iterator

from .split import SCOPE, UNREADABLE, closing

_TAG = r"(?:struct|union|class|enum(?: class| struct)?)(?: @)*"
_DEFINED_TAG = re.compile(rf"(?:typedef )?{_TAG} (\w+)(?: @| final)* [{{:]")
_DEFINED_ALIAS = re.compile(
    r"using (\w+) = .*|typedef [^{(]*\( \* (\w+) \) \(.*|typedef .* (\w+)(?: @| \[[^][]*\])*"
)
_TYPE_HEAD = re.compile(rf"({_TAG} \w+|enum)( : .*)?")
_MACRO_AND_NAME = re.compile(r"\w+ \w+")
"""As in `} PACKED name`, where the undefined macro may change the layout."""
_NOT_DATA = re.compile(r"(friend|template|static_assert|_Static_assert) .*|(\w+ )*static .*")
_METHOD = re.compile(r"[\w\s*<>]*(\boperator\b.*| (?![A-Z\d_]+$|_)\w+)")
"""Up to its parameters. A name in capitals is rather a macro that nothing defines."""


def defined_tag(tokens: list[str]) -> str:
    found = _DEFINED_TAG.match(" ".join(tokens))
    return found[1] if found else ""


def defined_alias(tokens: list[str]) -> str:
    """The last name that a `typedef` or a `using` defines."""
    found = _DEFINED_ALIAS.fullmatch(" ".join(tokens))
    return "".join(found.groups("")) if found else ""


def without_class_parts(tokens: list[str]) -> Iterator[list[str]]:
    """The types that a declaration's structures define, as A::name, and then the declaration."""
    kept: list[str] = []
    at = 0
    while at < len(tokens):
        kept.append(tokens[at])
        if tokens[at] == "{" and {"struct", "union"} & set(kept[-3:]) and "enum" not in kept[-4:]:
            owner = "" if kept[-2] in ("struct", "union") else kept[-2]
            end = closing(tokens, at)
            data, types = _sorted_members(tokens[at + 1 : end], owner)
            yield from types
            kept += [*data, "}"]
            if _MACRO_AND_NAME.fullmatch(" ".join(tokens[end + 1 : end + 3])):
                kept.append(UNREADABLE)
            at = end
        at += 1
    yield kept


def _sorted_members(body: list[str], owner: str) -> tuple[list[str], list[list[str]]]:
    data: list[str] = []
    types: list[list[str]] = []
    scoped: dict[str, str] = {}
    for member in _statements(body):
        if _is_only_a_type(member):
            for name in filter(None, (defined_tag(member), defined_alias(member))):
                scoped[name] = owner + SCOPE + name.rpartition(SCOPE)[2]
            types += without_class_parts([scoped.get(x, x) for x in member])
        elif _changes_the_class(member, owner):
            data.append(UNREADABLE)
        elif not _NOT_DATA.fullmatch(" ".join(member)) and not _is_function(member, owner):
            *inner, rest = without_class_parts([scoped.get(x, x) for x in member])
            types += inner
            data += [*rest, ";"]
    return data, types


def _statements(body: list[str]) -> Iterator[list[str]]:
    """A function ends with its body, and all else with a semicolon."""
    start = at = 0
    has_parameters = False
    while at < len(body):
        token = body[at]
        at = closing(body, at) + 1 if token in ("(", "{") else at + 1
        has_parameters |= token == "("
        ends_function = token == "{" and has_parameters and body[at : at + 1] not in ([","], ["{"])
        if token == ":" and body[start] in ("public", "protected", "private"):
            start = at
        elif token == ";" or ends_function or at == len(body):
            if member := body[start : at - (token == ";")]:
                yield member
            start, has_parameters = at, False


def _cut(member: list[str], opener: str) -> tuple[list[str], list[str], list[str]]:
    """What lies before, inside and after the first such bracket."""
    if opener not in member:
        return member, [], []
    start = member.index(opener)
    end = closing(member, start)
    return member[:start], member[start + 1 : end], member[end + 1 :]


def _is_only_a_type(member: list[str]) -> bool:
    head, _, after = _cut(member, "{")
    is_tag = not after and _TYPE_HEAD.fullmatch(" ".join(head))
    return member[0] in ("typedef", "using") or bool(is_tag)


def _changes_the_class(member: list[str], owner: str) -> bool:
    """Whether it adds a hidden member, or makes a value of the class travel by its address."""
    head, parameters, _ = _cut(member, "(")
    copies = head[-1:] == [owner] and owner in parameters
    return head != member and "{" not in head and (copies or "virtual" in head or "~" in head)


def _is_function(member: list[str], owner: str) -> bool:
    head, parameters, after = _cut(member, "(")
    if head == member or parameters[:1] == ["*"]:
        return False
    is_named = head in ([owner], ["explicit", owner]) or _METHOD.fullmatch(" ".join(head))
    return bool(is_named) and ("operator" in head or after[:1] in ([], ["{"], ["->"], ["="], [":"]))
