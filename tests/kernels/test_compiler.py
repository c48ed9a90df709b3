import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hub
from hub.kernels import compiler as compiling
from hub.kernels.compiler import Compiler
from hub.kernels.jit.llvm import FEATURES

HERE = Path(__file__).parent
AVX2 = "+sse2,+sse4.2,+avx,+avx2,+fma"
REPORT = """
from hub.kernels.compiler import Compiler, receipt
first = Compiler()
print(first.done.is_set(), first.done.wait() and bool(first.kernels), Compiler().done.is_set(), receipt())
"""
FAILING = """#!{python}
import os, sys, time
while not os.path.exists({release!r}):
    time.sleep(0.01)
time.sleep(0.2)
sys.exit(f"LLVM gave up at niceness {{os.nice(0)}}")
"""


def test_cached_kernels_are_there_at_once():
    assert Compiler().kernels is not None


@pytest.mark.slow
def test_loading_the_kernels_leaves_torch_its_number_of_threads():
    script = "from hub.kernels.compiler import *; compiler().done.wait(); print(torch.get_num_threads())"
    environment = os.environ | {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "3"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "1\n"


@pytest.mark.skipif(os.name == "nt", reason="its stand-in for Python is a script")
def test_a_compiler_that_fails_is_reported_and_never_waited_for(monkeypatch, tmp_path, caplog):
    python, release = tmp_path / "python", tmp_path / "release"
    python.write_text(FAILING.format(python=sys.executable, release=str(release)))
    python.chmod(0o755)
    monkeypatch.setattr(compiling, "receipt", lambda: tmp_path / "absent")
    monkeypatch.setattr(sys, "executable", str(python))
    compiler = Compiler()
    assert not compiler.done.is_set()
    release.touch()
    assert compiler.done.wait(60)
    assert compiler.kernels is None
    assert "could not compile" in compiler.failure
    assert "LLVM gave up" in caplog.text
    assert int(re.search(r"niceness (\d+)", caplog.text)[1]) >= 15


@pytest.mark.slow
@pytest.mark.skipif(platform.system() != "Linux", reason="it names the user's cache directory as Linux does")
def test_an_install_that_cannot_be_written_to_caches_in_the_users_directory(tmp_path):
    shutil.copytree(Path(hub.__file__).parent, tmp_path / "hub", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "hub/kernels/jit/__pycache__").touch()  # Unlike a permission, this stops root too.
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    printed = subprocess.check_output([sys.executable, "-c", REPORT], cwd=tmp_path, env=environment, text=True)
    assert printed.startswith(f"False True True {tmp_path / 'cache'}")


@pytest.mark.slow
@pytest.mark.parametrize("features", ["", AVX2], ids=["generic", "avx2"])
def test_the_kernels_are_right_on_other_processors(features, tmp_path):
    if features and "+avx2" not in FEATURES:
        pytest.skip("this processor lacks AVX2")
    target = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    # Five threads on fewer cores also show that none waits for another to start.
    environment = os.environ | target | {"NUMBA_NUM_THREADS": "5"}
    command = [sys.executable, "-m", "pytest", "-q", HERE / "test_modules.py", HERE / "test_layers.py"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert list(tmp_path.rglob("*.compiled"))
