"""The one place that maps a Record to the files of a run's folder, and back. docs/outputs.md states the format.

Rows are matched by their ids and never by their place, so a table that was sorted or saved again reads the same.
"""

from bench.results.stored.reading import read_record
from bench.results.stored.writing import as_document, lists_table, predictions_table, write_record

__all__ = ["as_document", "lists_table", "predictions_table", "read_record", "write_record"]
