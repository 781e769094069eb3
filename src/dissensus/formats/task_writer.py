"""Writing items as tasks to import into Label Studio."""

import polars as pl

from dissensus.core.files import PathLike
from dissensus.core.outputs import open_output


def write_tasks(
    table: pl.DataFrame, judged_column: str, path: PathLike, *, overwrite: bool = False
) -> None:
    """Write each row as a task. Annotators can see every column of `table`.

    Args:
        table: The items, with their `id`.
        judged_column: The column to copy to `text`, which Label Studio's templates display.
        path: The JSON file to write.
        overwrite: Replace a file that is not an unmodified output of this function.
    """
    if judged_column != "text":
        unused_name = "text"
        while unused_name in table:
            unused_name = f"input_{unused_name}"
        table = table.rename({"text": unused_name}, strict=False).with_columns(
            text=table[judged_column]
        )
    if "id" in table:  # A CSV export overwrites `id` with the task's own number.
        table = table.with_columns(dissensus_id=pl.col("id"))
    with open_output(path, "write_tasks", overwrite=overwrite) as output:
        output.write_bytes(table.select(data=pl.struct(pl.all())).write_json().encode())
