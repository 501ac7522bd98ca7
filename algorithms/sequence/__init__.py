"""Rankers that learn what follows what: `knn.py` and `mf.py`, and their parts."""
