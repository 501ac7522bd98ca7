"""RecTools' SASRec on the files of `bench split`. It needs an environment of its own, and does not import bench.

pip install "rectools[torch]==0.19.0"
python sasrec.py SPLIT_FOLDER LISTS.csv EPOCHS
"""

import sys
from pathlib import Path

import pandas as pd
from pytorch_lightning import Trainer, seed_everything
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel


def main(split: Path, lists: Path, epochs: int) -> None:
    events = pd.read_csv(split / "events.csv")
    events = events.rename(columns={"user": Columns.User, "item": Columns.Item})
    events[Columns.Datetime] = pd.to_datetime(events.index, unit="s")  # the rows are in order
    dataset = Dataset.construct(events.assign(**{Columns.Weight: 1.0}))

    def trainer() -> Trainer:
        return Trainer(max_epochs=epochs, logger=False, enable_checkpointing=False, enable_progress_bar=False)

    seed_everything(0)
    model = SASRecModel(n_factors=64, n_blocks=1, n_heads=1, session_max_len=50, get_trainer_func=trainer)
    model.fit(dataset)
    found = model.recommend(pd.read_csv(split / "users.csv")["user"], dataset, k=10, filter_viewed=True)
    found = found.rename(columns={Columns.User: "user", Columns.Item: "item"})
    found[["user", "rank", "item"]].to_csv(lists, index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
