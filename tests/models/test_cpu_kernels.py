import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import REPOSITORY

# A slow start widens the interval in which a second thread can find Numba's tables half filled.
FIRST_CALL = """
import time
import numba
from numba.np import ufunc_db

fill = ufunc_db._fill_ufunc_db
ufunc_db._fill_ufunc_db = lambda table: (time.sleep(1), fill(table))

from kernels.host import map_image_ranges

count = numba.njit(lambda first, last: last - first)
print(map_image_ranges(lambda first, last: (time.sleep(first / 16), count(first, last))[1], 16))
"""
KERNEL = """
import numpy as np
from kernels.host import add_scaled, compile_cached

@compile_cached
def add_twice(values):
    add_scaled(values, 0, np.ones(1), 0, 1, 2.0)
    return values[0]
"""
CALL_KERNEL = "import numpy, kernels.example as e; print(e.add_twice(numpy.ones(1)))"


@pytest.fixture
def run_with_kernels(tmp_path):
    """Return a function that runs Python with an editable copy of the package `cpu_kernels`."""
    source = REPOSITORY / "src/weakjets/models/cpu_kernels"
    shutil.copytree(source, tmp_path / "kernels", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "kernels/example.py").write_text(KERNEL)
    # Numba's behaviour does not involve TensorFlow, whose import would dominate these tests.
    (tmp_path / "tensorflow.py").write_text("custom_gradient = lambda function: function")

    def run_python(code, **variables):
        environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
        options = {"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 300}
        done = subprocess.run([sys.executable, "-B", "-c", code], env=environment, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run_python


def test_two_threads_can_make_the_first_compiled_call(run_with_kernels):
    assert run_with_kernels(FIRST_CALL, TF_NUM_INTRAOP_THREADS="2") == "[8, 8]"


def test_an_edit_to_a_shared_function_invalidates_the_cache(run_with_kernels, tmp_path):
    assert run_with_kernels(CALL_KERNEL) == "3.0"
    assert list(tmp_path.glob("kernels/__pycache__/*.nbi"))
    host = tmp_path / "kernels/host.py"
    host.write_text(host.read_text().replace("+= factor *", "-= factor *"))
    assert run_with_kernels(CALL_KERNEL) == "-1.0"


def test_kernels_compile_where_no_directory_is_writable(run_with_kernels, tmp_path):
    # A file in a directory's path blocks the superuser too.
    blocker = tmp_path / "kernels/__pycache__"
    blocker.touch()
    assert run_with_kernels(CALL_KERNEL, HOME=str(blocker), XDG_CACHE_HOME=str(blocker)) == "3.0"
