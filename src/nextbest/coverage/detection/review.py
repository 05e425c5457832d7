"""A person's review of boxes, kept on disk answer by answer."""

from nextbest.core.choice import Choice, Name
from nextbest.core.errors import InputError, unknown
from nextbest.core.files import PathLike, as_path
from nextbest.core.values import fold
from nextbest.coverage.detection.box_files import write_boxes
from nextbest.coverage.detection.engine import Detection
from nextbest.tables import read_table, unguarded, write_csv

ANSWERS = {"yes": True, "no": False, "skip": None, "y": True, "n": False, "s": None}


class Review:
    """Writes confirmed boxes to `out`, and all answers to a file beside it, to resume from."""

    def __init__(self, job: Detection, out: PathLike) -> None:
        self._job, self.out = job, as_path(out)
        self.log = self.out.parent / f"{self.out.name}.answers.csv"
        self._answers: dict[Name, str] = {}
        if self.log.exists():
            self._read()
            write_boxes(self.out, job.boxes())
        elif self.out.exists():
            raise InputError(f"{out} exists and is not from an earlier review: name a new file")
        elif not self.out.parent.is_dir():
            raise InputError(f"cannot write {out}: there is no such folder")

    def tell(self, choice: Choice, answer: bool | None) -> None:
        """Pass an answer on, and return once it is safely on disk."""
        self._job.tell(choice, answer)
        self._answers[choice.action] = next(k for k, v in ANSWERS.items() if v == answer)
        write_csv(self.log, ("candidate", "answer"), self._answers.items())
        write_boxes(self.out, self._job.boxes())

    def _read(self) -> None:
        table = read_table(self.log, expect=("candidate", "answer"))
        for row, cells in enumerate(
            zip(table.texts("candidate"), table.texts("answer"), strict=True)
        ):
            name, word = unguarded(cells[0] or ""), fold(cells[1] or "")
            if word not in ANSWERS:
                raise unknown(f"answer in {table.where(row)}", word, ANSWERS)
            try:
                self._job.observe(name, ANSWERS[word])
            except InputError as error:
                raise InputError(
                    f"{table.where(row)}: {error}. To resume, use the same boxes or radii as "
                    "before; to start again, name a new output file."
                ) from None
            self._answers[name] = word
