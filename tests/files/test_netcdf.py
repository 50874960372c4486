from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from bayesbandit import InputError, read_draws
from bayesbandit.files.netcdf import FORMAT_VERSION, write_netcdf


def draws(**attrs):
    values = np.arange(12.0).reshape(2, 3, 2)
    dims = ("chain", "draw", "school")
    coords = {"chain": [0, 1], "draw": [0, 1, 2], "school": ["Å", "<b>"]}
    return xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset({"theta": (dims, values)}, coords, attrs),
            "sample_stats": xr.Dataset({"diverging": (dims[:2], values[..., 0] > 9)}),
        }
    )


def test_draws_come_back_with_any_attributes(tmp_path):
    tree = draws(flag=True, nothing=None, settings={"a": 1}, seed=2**100, names=["a"], time=0.5)
    write_netcdf(tree, tmp_path / "d.nc")
    back = read_draws(tmp_path / "d.nc")
    xr.testing.assert_equal(back, tree)
    assert back.posterior.attrs == {
        "flag": 1,
        "settings": '{"a": 1}',
        "seed": str(2**100),
        "names": '["a"]',
        "time": 0.5,
    }
    assert tree.posterior.attrs["flag"] is True
    assert not tree.attrs


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_file_of_each_format_opens(version):
    stored = Path(__file__).with_name("stored") / f"draws_format_{version}.nc"
    xr.testing.assert_equal(read_draws(stored), draws())


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    tree = draws()
    tree.attrs["bayesbandit_format"] = FORMAT_VERSION + 1
    tree.to_netcdf(tmp_path / "d.nc", engine="h5netcdf")
    with pytest.raises(InputError, match="upgrade"):
        read_draws(tmp_path / "d.nc")


def test_a_failed_write_leaves_the_old_file(save):
    path = save(b"old", "d.nc")
    with pytest.raises(InputError, match="'a/b'"):
        write_netcdf(xr.Dataset({"a/b": 1}), path)
    with pytest.raises((ValueError, TypeError)):
        write_netcdf(xr.Dataset({"a": ("i", np.array([{}, 1]))}), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_files_that_hold_no_draws(save, tmp_path):
    write_netcdf(draws(), tmp_path / "d.nc")
    with pytest.raises(InputError, match="cut short"):
        read_draws(save((tmp_path / "d.nc").read_bytes()[:2000], "cut.nc"))
    write_netcdf(xr.Dataset({"regret": ("step", [1.0])}), tmp_path / "s.nc")
    with pytest.raises(InputError, match="no posterior"):
        read_draws(tmp_path / "s.nc")
