"""The built-in algorithms: the files of the project's top-level `algorithms` folder."""

from bench.core.storage import shipped

__path__ = [str(shipped("algorithms"))]
