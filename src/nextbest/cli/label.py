"""`nextbest label`."""

from pathlib import Path

from nextbest.cli.output import Json, say, say_json


def label(
    pool: Path,
    *,
    batch: int = 10,
    labels: Path | None = None,
    target: str = "label",
    id: str | None = None,
    ignore: tuple[str, ...] = (),
    classes: str = "",
    method: str = "auto",
    more: bool = False,
    predictions: Path | None = None,
    seed: int = 0,
    json: Json = False,
) -> None:
    """Write the next rows to label. Fill in the sheet, save it, and run this again.

    Args:
        pool: A table with a row for each item: numbers, categories, text or embeddings.
        batch: How many rows a sheet has.
        labels: The folder of sheets. The default is POOL-labels, beside the pool.
        target: The column of labels. The pool may have it, partly filled in.
        id: The pool's column of ids. The default is "id" if there is one.
        ignore: A column to show but not to learn from. May be repeated.
        classes: The labels allowed, with commas between, so that a slip is caught.
        method: auto, batch-greedy, margin, fisher or random.
        more: Write a sheet even if another is unfinished or the predictions have settled.
        predictions: Also write a class for every row to this CSV file.
        seed: Fixes the choice.
    """
    from nextbest.core.values import whole
    from nextbest.coverage.labelling.sheets import SKIP, LabelFolder

    whole("batch", batch, 1)
    folder = LabelFolder(
        pool,
        labels or pool.parent / f"{Path(pool.name.removesuffix('.gz')).stem}-labels",
        target=target,
        id=id,
        ignore=ignore,
        classes=[each.strip() for each in classes.split(",") if each.strip()] or None,
        method=method,
        seed=seed,
    )
    result, waiting = folder.job.result(), folder.waiting
    if predictions:
        folder.write_predictions(predictions)
    sheet = folder.write_batch(batch) if more or not (waiting or folder.job.done) else None
    if json:
        say_json(
            {
                "status": result.status,
                "counts": dict(result.counts),
                "change": result.change,
                "waiting": waiting,
                "sheet": sheet and str(sheet),
                "unused_columns": folder.unused,
            }
        )
        return
    if folder.unused:
        say(f"Not learned from, since no two rows share anything: {', '.join(folder.unused)}")
    say(result)
    if predictions:
        say(f"Wrote {predictions}.")
    for source, count in waiting.items():
        say(f"{source} has {count} left to label. Type {SKIP} where you cannot tell.")
    if sheet:
        say(f"Fill in the first column of {sheet}, save it, and run this command again.")
    elif not more and result.status != "unsure":
        say("No new sheet was written: --more writes one anyway.")
