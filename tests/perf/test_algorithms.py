from bench.plugins.catalog import Catalog
from bench.testing import benchmarks

# Its whole fit takes minutes, and a pin repeats that many times. Every epoch does the same work.
SHORTENED = {"sequence-mf": "sequence-mf:hidden=256,epochs=1"}

test_algorithm = benchmarks(*(SHORTENED.get(name, name) for name in Catalog().entries))
