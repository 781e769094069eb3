"""The interface between an annotation tool's export and the rest of the reader."""

from typing import Protocol

from dissensus.formats.options import ReadOptions
from dissensus.formats.table import Table


class Adapter(Protocol):
    """A module that converts one tool's exports to a table with one row per vote.

    Attributes:
        NAME: The tool's name, for messages.
        SUPPORTS_BATCHES: Whether `flatten_table` may be given any run of consecutive rows, as
            `read_items` does to bound memory. The roles of the first batch then apply to all.
            False if some rows describe others, as extra header rows do.
    """

    NAME: str
    SUPPORTS_BATCHES: bool

    def matches_table(self, table: Table) -> bool:
        """Return whether the tool wrote `table`, from its columns and at most its first rows.

        `table` is as loaded: the first header row gives the columns (a repeated name gets the
        suffix `.1`, `.2`; a blank one is `unnamed_N`), each top-level key of a JSON record is a
        column, and an object of records keyed by id has that key in the column `id`.
        """
        ...

    def flatten_table(self, table: Table, options: ReadOptions) -> Table:
        """Return `table.replace_frame(frame, SourceSchema(answers=..., ...))`.

        `frame` has one row per vote (one row may answer several questions), String columns, and
        the `ROW_NUMBER` of the source row that each came from. An item without votes keeps one
        row with `DROP_REASON` set to `NOT_A_VOTE`. A vote that the tool marks as invalid keeps
        its row, with a `DROP_REASON` such as "rejected", so that it is counted. Columns that are
        absent from `frame` can reach no output, so omit respondents' addresses.

        The reader then applies every option (paths, `--where`, `--question`, `--file-role`),
        removes duplicate votes, and chooses the texts and the scale. An adapter consults
        `options` only where they change the reshaping itself.

        Raises:
            ReadError: From `table.build_error`, with `suggest_options` for each way to resolve
                it. The registry converts AttributeError, LookupError, TypeError and ValueError,
                which malformed records cause, to such an error.
        """
        ...
