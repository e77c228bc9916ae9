"""Which columns of a table hold what, by their names."""

import re
from collections.abc import Collection, Sequence
from itertools import chain, count, permutations

from suffuse.errors import InputError, did_you_mean, show, show_some

Column = str | int


class Position(int):
    """A column's index from 0, which no name can be taken for."""


# A pair of names marks the ends of an edge when they differ in just one of these pairs of words.
_END_WORDS = {
    ("source", "target"), ("source", "destination"), ("source", "dest"), ("from", "to"), ("start", "end"),
    ("src", "dst"), ("src", "dest"), ("src", "tgt"), ("src", "trg"), ("src", "target"),
    ("origin", "destination"), ("origin", "dest"), ("sender", "receiver"), ("sender", "recipient"),
    ("citing", "cited"), ("follower", "followee"), ("follower", "followed"), ("caller", "callee"),
    ("payer", "payee"), ("buyer", "seller"), ("rater", "ratee"), ("orig", "dest"),
}  # fmt: skip
# These might as well be ids, so they count only as far as the rest of the file agrees.
_DOUBTFUL_END_WORDS = {
    ("1", "2"), ("a", "b"), ("u", "v"), ("i", "j"), ("head", "tail"), ("parent", "child"), ("left", "right"),
    ("subject", "object"), ("ego", "alter"), ("user", "friend"), ("bait", "prey"), ("first", "second"),
    ("h", "t"),
}  # fmt: skip
NODE_NAMES = ("node", "nodeid", "id", "vertex", "vertexid", "name", "nodename")
_SAVED_INDEXES = ("", "unnamed0", "indexlevel0")  # as pandas and R name a saved index, simplified
EDGE_ID_NAMES = (
    "id",
    "index",
    *(f"{name}id" for name in ["edge", "row", "event", "tx", "txn", "transaction", "payment", "order"]),
)

USER_NAMES, ITEM_NAMES = (
    tuple(name + ending for name in names.split() for ending in ("id", "", "name"))
    for names in (
        "user customer visitor member client reviewer account person session u",
        "item product movie book song track artist article game film sku title i",
    )
)
TIME_WORDS = tuple(
    "time timestamp date datetime ts when day step year created week month epoch period t tick decided".split()
)
LABEL_NAMES = (
    "label",
    "labels",
    "class",
    "classes",
    "classlabel",
    "category",
    "group",
    "community",
    "target",
    "y",
)

# A column of one of the first kind beside a column of one of the second makes a graph with two kinds of node.
_ACTORS = {
    *USER_NAMES,
    *(
        name + ending
        for name in ("author", "actor", "gene", "student", "patient", "buyer")
        for ending in ("", "id")
    ),
}
_OBJECTS = {
    *ITEM_NAMES,
    *(
        name + ending
        for name in "paper disease course group tag merchant business page device ip card shop store".split()
        for ending in ("", "id")
    ),
}


def words_of(name: str) -> list[str]:
    """`fromNodeId`, `from_node_id` and `:FROM NODE ID` give the same words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"(?<=_ID)\(.*\)$", "", name))
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def simplified(name: str) -> str:
    return "".join(words_of(name))


def is_saved_index(name: str) -> bool:
    return simplified(name) in _SAVED_INDEXES


def names_an_id(name: str) -> bool:
    return simplified(name) in NODE_NAMES or words_of(name)[-1:] in (["id"], ["uuid"], ["key"])


def are_two_kinds(first: str, second: str) -> bool:
    spaces = [re.search(r"_ID\((.*)\)$", name) for name in (first, second)]  # as Neo4j writes them
    if spaces[0] and spaces[1]:
        return spaces[0][1] != spaces[1][1]
    names = {simplified(first), simplified(second)}
    return bool(names & _ACTORS and names & _OBJECTS)


def names_a_thing(name: str) -> bool:
    return simplified(name) in _ACTORS | _OBJECTS or names_an_id(name)


def names_a_role(name: str) -> bool:
    """As of one node towards another of its kind."""
    roles = (
        "manager boss supervisor mentor referrer inviter friend contact peer counterparty partner neighbor"
    )
    pairs = _END_WORDS | _DOUBTFUL_END_WORDS
    return bool(set(words_of(name)) & {*roles.split(), *(second for _, second in pairs)})


def end_pairs(header: Sequence[str], *, doubtful: bool = False) -> list[tuple[int, int]]:
    """The pairs of columns that are named like the two ends of an edge, plainest names first."""
    vocabulary = _DOUBTFUL_END_WORDS if doubtful else _END_WORDS
    names, pairs = [words_of(name) for name in header[:64]], []
    for first, second in permutations(range(len(names)), 2):
        if len(names[first]) == len(names[second]):
            changed = [pair for pair in zip(names[first], names[second], strict=True) if pair[0] != pair[1]]
            joined = "".join(names[first]), "".join(names[second])
            glued = any(
                joined[0].startswith(one) and joined[1] == other + joined[0].removeprefix(one)
                for one, other in vocabulary
                if joined[0].removeprefix(one) in ("id", "node", "nodeid")
            )
            if glued or (len(changed) == 1 and changed[0] in vocabulary):
                pairs.append((first, second))
    return sorted(pairs, key=lambda pair: len(names[pair[0]]))


def named(
    header: Sequence[str] | None, names: Sequence[str], taken: Collection[int | None] = ()
) -> int | None:
    """The column with the earliest of `names`, in any case."""
    simple = [None if index in taken else simplified(name) for index, name in enumerate(header or ())]
    return next((simple.index(name) for name in names if name in simple), None)


def matching(header: Sequence[str], name: str) -> list[int]:
    exact = [index for index, cell in enumerate(header) if cell == name]
    wanted = name.lstrip("#% ").casefold()
    return exact or [index for index, cell in enumerate(header) if cell.lstrip("#% ").casefold() == wanted]


def locate(
    header: Sequence[str] | None, width: int, column: Column | None, option: str, origin: str
) -> int | None:
    """The index of the column that a user gave by name or by number, counting from 1."""
    if column is None or isinstance(column, Position):
        return None if column is None else int(column)
    found = matching(header or (), str(column))
    if len(found) > 1:
        raise InputError(
            f"{origin} has several columns named {show(column)}. Give `{option}` a column's number."
        )
    if found:
        return found[0]
    if re.fullmatch(r"[0-9]{1,9}", str(column)) and 1 <= int(column) <= width:
        return int(column) - 1
    columns = show_some(header, 30) if header else f"1 to {width}, with no header"
    raise InputError(
        f"{origin} has no column {show(column)} for `{option}`. Its columns are {columns}."
        + did_you_mean(column, header or ())
    )


def unused_name(name: str, taken: Collection[object]) -> str:
    """The name itself, or else with the first number that sets it apart."""
    return next(
        each for each in chain([name], (f"{name}_{number}" for number in count(2))) if each not in taken
    )


def names_a_reference(name: str) -> bool:
    """As the number of an invoice or of a row."""
    references = (
        "invoice",
        "receipt",
        "ref",
        "reference",
        "no",
        "nr",
        "number",
        "index",
        "serial",
        "sequence",
    )
    words = words_of(name)
    is_compound = words[-1:] != ["number"] or len(words) > 1
    return (
        names_an_id(name)
        or simplified(name) in EDGE_ID_NAMES
        or (bool(words) and words[-1] in references and is_compound)
    )
