"""The built-in studies: the files of the project's top-level `studies` folder."""

from bench.core.storage import shipped

__path__ = [str(shipped("studies"))]
