import multiprocessing
import os
import pickle
import py_compile
from concurrent.futures import ProcessPoolExecutor

import cloudpickle
import pytest

from bayesbandit import InputError
from bayesbandit.files.gallery import builtin_models
from bayesbandit.files.models import is_model, load_model


def test_built_in_models_load_by_name():
    assert builtin_models()["normal"].data == ["y"]
    assert is_model("normal") and is_model("mine.py") and not is_model("draws.nc")
    model = load_model("normal")
    assert model.name == "normal"
    assert {"mu", "sigma2"} <= set(model.sampler(**model.example_data()).variables)


def test_an_edit_within_the_same_second_is_seen(save):
    for value in (1, 2):
        helper = save(f"B = {value}", "neighbour.py")
        path = save(f"import neighbour\ndef sampler(): return {value}, neighbour.B", "m.py")
        for file in (helper, path):
            os.utime(file, (1e9, 1e9))
        if value == 1:
            py_compile.compile(path)
        assert load_model(path).sampler() == (value, value)


def test_functions_run_in_a_process_that_lacks_the_file(save):
    path = save("def helper(): return 7\ndef sampler(): return helper()", "m.py")
    sampler = load_model(path).sampler
    load_model(path)
    path.unlink()
    assert pickle.loads(pickle.dumps(sampler)) is sampler
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert (
            pool.submit(
                eval,
                "loads(data)()",
                {"loads": pickle.loads, "data": cloudpickle.dumps(lambda: sampler())},
            ).result()
            == 7
        )
        assert pool.submit(sampler).result() == 7


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\n1 / 0", r"ZeroDivisionError.*m\.py, line 2"),
        ("def sampler(:", r"SyntaxError.*line 1"),
        ("import sys\nsys.exit(0)", "SystemExit"),
        ("x = 1", "defines no sampler"),
        ("sampler = 1", "sampler must be a function"),
    ],
)
def test_a_broken_model_file(save, source, message):
    with pytest.raises(InputError, match=message):
        load_model(save(source, "m.py"))


def test_only_python_files_are_run(save):
    with pytest.raises(InputError, match="neither a built-in model nor"):
        load_model(save("def sampler(): pass", "data.csv"))
    with pytest.raises(InputError, match="did you mean 'normal'"):
        load_model("norml")
    with pytest.raises(InputError, match="cannot read"):
        load_model("absent.py")
