"""A document as plain data, from which every report is built. Its text is never markup."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ..model.symbols import Formula
from ..verify.charts import Chart

Tone = Literal["good", "bad", "caution", "info", "neutral"]
Style = Literal["plain", "strong", "emphasis", "code", "muted", "sub", "super"]


@dataclass(frozen=True)
class Span:
    """Styled text. A `Tone` makes it a coloured label, and `link` is a heading's anchor."""

    text: str
    style: Style | Tone = "plain"
    link: str | None = None


@dataclass(frozen=True)
class Math:
    """A formula: within a line as part of a text, and on a line of its own as a block."""

    formula: Formula
    lead: str = ""
    """A word, such as "where", that stands before a formula on its line."""


@dataclass(frozen=True)
class PageOf:
    """The number of the page on which a heading stands."""

    anchor: str


Text: TypeAlias = str | Span | Math | PageOf | Sequence["Text"]


@dataclass(frozen=True)
class Heading:
    """Levels 1 and 2 enter the PDF's outline. `aside` stands at the right margin."""

    text: Text
    level: Literal[1, 2, 3] = 1
    anchor: str | None = None
    aside: Text = ""
    new_page: bool = False


@dataclass(frozen=True)
class Paragraph:
    text: Text
    keep_with_next: bool = False


@dataclass(frozen=True)
class Note:
    """A paragraph that stands out."""

    text: Text
    tone: Tone = "neutral"


@dataclass(frozen=True)
class Column:
    """A column shares the spare width by its `stretch`; with 0 it is as wide as its text."""

    title: str = ""
    stretch: float = 0
    align: Literal["left", "center", "right"] = "left"


@dataclass(frozen=True)
class Table:
    """A table whose columns have no titles is set as a list, without rules.

    In a table of several columns, a row of one cell is the title of the rows that follow.
    """

    columns: Sequence[Column]
    rows: Sequence[Sequence[Text]]


Block: TypeAlias = Heading | Paragraph | Note | Math | Table | Chart


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    blocks: Sequence[Block]
