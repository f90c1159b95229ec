"""A test that takes a `device` runs on the CPU, and on a GPU too where there is one."""

import pytest


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        has_gpu = pytest.importorskip("torch").cuda.is_available()
        metafunc.parametrize("device", ["cpu", "cuda"] if has_gpu else ["cpu"])
