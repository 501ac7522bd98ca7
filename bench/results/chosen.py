"""The settings that `--tune`, or a model itself, chose on each split."""

import pandas as pd

from bench.results.board import Board

_COLUMNS = "algorithm fold repeat seed parameter value chosen_by".split()


def chosen_table(board: Board) -> pd.DataFrame:
    rows = []
    for label in board.labels:
        for job in board.jobs[label]:
            split = board.record.splits[job.split]
            own = {name: value for name, value in job.recorded.items() if name in job.parameters and job.validated}
            for name, value in (own | job.tuned).items():
                chooser = "tune" if name in job.tuned else "model"
                rows.append((label, split.fold + 1, split.repeat + 1, job.seed, name, str(value), chooser))
    return board.labelled(pd.DataFrame(rows, columns=_COLUMNS))
