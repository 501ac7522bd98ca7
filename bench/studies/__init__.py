"""The built-in studies: the files of the project's top-level `studies` folder."""

from bench.storage import shipped

__path__ = [str(shipped("studies"))]
