from bench.testing import benchmarks

test_algorithm = benchmarks()
