"""A fitted algorithm as bytes, which only the same code can open."""

import pickle
from collections.abc import Callable
from io import BytesIO
from typing import Any

import cloudpickle
import numpy as np

from bench.plugins.spec import Spec
from bench.use.fitting import undisturbed


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, memoryview):  # cloudpickle would make bytes of it, without its type and shape
            return memoryview, (np.asarray(value),)
        return super().reducer_override(value)


def dumps(value: Any, buffer_callback: Callable[[pickle.PickleBuffer], bool] | None = None) -> bytes:
    stream = BytesIO()
    _Pickler(stream, buffer_callback=buffer_callback).dump(value)
    return stream.getvalue()


def dumped_state(state: Any) -> bytes | None:
    """None where a plug-in holds something that cannot be pickled."""
    try:
        return dumps(state)
    except MemoryError:
        raise
    except Exception:
        return None


def loaded_state(state: bytes | None, spec: Spec) -> Any:
    """None where it does not open here. A plug-in's classes are found by name, so its code is loaded first."""
    if state is None:
        return None
    with undisturbed():
        spec.declared_parameters()
        try:
            return pickle.loads(state)
        except MemoryError:
            raise
        except Exception:
            return None
