"""Exit with 1 unless a run's accuracy.csv has the reference's rows and RMSEs."""

import sys

import pandas as pd

from bench.regressions.judge import SCORE_TOLERANCE

reference, found = (pd.read_csv(path, index_col="algorithm")["rmse"] for path in sys.argv[1:])
change = found / reference - 1
if len(moved := change[~(change.abs() <= SCORE_TOLERANCE)]):
    sys.exit(f"RMSE differs from {sys.argv[1]}; if that is meant, replace the reference.\n{moved.to_string()}")
print(f"All {len(change)} RMSEs are within {SCORE_TOLERANCE:.2%} of the reference.")
