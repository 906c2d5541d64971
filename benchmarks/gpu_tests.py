"""A pytest plugin that keeps the tests which load a model and need no download."""

import pytest

OWN_MODELS = {"test_cuda.py", "test_format_1.py"}
# Several ranks, vLLM's CPU build, and the CPU's own kernels.
FOR_CPUS = {"jobs", "engines", "test_cpu_kernels.py"}


def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    items[:] = [
        test
        for test in items
        if ("random_model" in test.fixturenames or test.path.name in OWN_MODELS)
        and "small_model" not in test.fixturenames
        and FOR_CPUS.isdisjoint(test.path.parts[-2:])
    ]
