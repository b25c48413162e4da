import sys

import pytest

from inglenook_build import engine
from inglenook_build.recipes import BuildRecipe
from inglenook_build.steps import SetupError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="stands in for Linux's tools")

CPU = BuildRecipe("CPU", ("-DGGML_NATIVE=ON",))
CUDA = BuildRecipe("CUDA", ("-DGGML_NATIVE=ON", "-DGGML_CUDA=ON"))


@pytest.fixture
def python(programs):
    """A Python whose `pip wheel` fails for CUDA, and else writes its arguments as the wheel."""
    programs("c++")
    for recipe in (CPU, CUDA):
        (engine.work_folder(recipe) / "source").mkdir(parents=True)
    return programs(
        "python",
        """
        all="$*"
        case "$all" in *GGML_CUDA*) echo "nvcc: out of memory"; exit 1;; esac
        while [ "$1" != --wheel-dir ]; do shift; done
        echo "[75/100] /usr/bin/g++ -c llama.cpp"
        /bin/mkdir "$2" && echo "$all" > "$2/engine.whl"
        """,
    )


def test_a_failed_gpu_build_falls_back_to_the_cpu_and_names_its_log(python, build_cache, capsys):
    wheel = engine.best_wheel([CUDA, CPU], python)

    assert "=cmake.args=-DGGML_NATIVE=ON " in wheel.read_text()
    assert "=cmake.args=-DCMAKE_PROJECT_llama.cpp_INCLUDE=" in wheel.read_text()
    (log,) = build_cache.glob("w/*/build.log")
    assert log.read_text() == "nvcc: out of memory\n"
    said = capsys.readouterr().err
    assert f"The CUDA engine did not build: see {log}. Going on without CUDA" in said
    assert "75%" in said


def test_a_failure_of_the_last_build_is_an_error(python):
    with pytest.raises(SetupError, match="did not build"):
        engine.best_wheel([CUDA], python)


def test_a_wheel_is_built_once(python):
    first = engine.wheel(CPU, python)
    python.unlink()
    assert engine.wheel(CPU, python) == first


@pytest.mark.parametrize(
    ("line", "percent"),
    [
        (b"  [21/84] /usr/bin/gcc -c ggml.c", 25),
        (b"  [  7%] Building CXX object llama.cpp.o", 7),
        (b"  [2/2] /usr/bin/g++ -o vulkan-shaders-gen", None),
        (b"  -- Found Threads", None),
    ],
)
def test_progress_is_read_from_ninja_and_make(line, percent):
    assert engine.progress(line) == percent
