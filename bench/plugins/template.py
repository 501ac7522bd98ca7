"""`bench new`: a working plug-in to start from."""

import re
from pathlib import Path

from bench.core.errors import BenchError
from bench.plugins.code_files import is_taken

_TEMPLATE = '''from dataclasses import dataclass

import numpy as np

from bench import Algorithm, Range, Ratings


@dataclass
class {class_name}(Algorithm):
    """Each item's mean rating, damped toward the global mean."""

    name = "{name}"

    # Fields are parameters: bench run {name}:damping=10
    damping: float = 5.0

    # What --tune may search.
    space = {{"damping": Range(0.1, 100, log=True)}}

    def fit(self, train: Ratings) -> None:
        # Draw any randomness from self.seed.
        total = np.bincount(train.items, train.values - train.mean, train.n_items)
        self.means = train.mean + total / (train.item_counts + self.damping)

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        # One value for each pair; NaN means "no prediction". The harness clips to the scale.
        return self.means[items]
'''


_RANKER_TEMPLATE = '''from dataclasses import dataclass

import numpy as np

from bench import Algorithm, Range, Ratings


@dataclass
class {class_name}(Algorithm):
    """Scores an item by how often it goes with the user's own."""

    name = "{name}"

    # Fields are parameters: bench run {name}:discount=0.3 --top 10
    discount: float = 0.5

    # What --tune may search.
    space = {{"discount": Range(0, 1)}}

    def fit(self, train: Ratings) -> None:
        # Every interaction, or the ratings that a list is to find. Draw any randomness from self.seed.
        self.likes = train.matrix((train.values >= train.least_hit).astype(np.float32))
        self.scales = (train.item_counts + 1.0) ** -self.discount

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        # Users x items; higher is better. The harness leaves out what a user has seen.
        return (self.likes[users] @ self.likes.T @ self.likes).toarray() * self.scales
'''


def write_plugin(typed: str, taken: list[str], ranker: bool = False) -> tuple[str, Path]:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", typed):
        raise BenchError(f"a name has letters, digits and hyphens, such as my-idea, not {typed!r}")
    words = re.split(r"[-_]|(?<=[a-z])(?=[A-Z])", typed)
    name, class_name = "-".join(words).lower(), "".join(word.capitalize() for word in words)
    if class_name in ("Algorithm", "Range", "Ratings", "None", "True", "False"):
        class_name += "Model"
    stem = name.replace("-", "_")
    # A file named like a test is not taken for a plug-in, and one named like a library would hide it.
    if stem.startswith(("test_", "conftest")) or is_taken(stem):
        stem = f"my_{stem}"
    path = Path("algorithms") / f"{stem}.py"
    if path.exists() or name in taken:
        raise BenchError(f"{path if path.exists() else name} exists already; choose another name")
    path.parent.mkdir(exist_ok=True)
    path.write_text((_RANKER_TEMPLATE if ranker else _TEMPLATE).format(name=name, class_name=class_name), "utf-8")
    return name, path
