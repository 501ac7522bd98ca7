"""Other libraries' models as algorithms. Each file's `adapt` is named in the `bench.adapters` entry points."""
