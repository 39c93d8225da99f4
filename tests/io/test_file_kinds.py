import gzip
import pickle
import sys

import pytest


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("bags.mat", b"MATLAB 5.0 MAT-file\0\1IM", "a MATLAB file"),
        ("bags.csv", b"MATLAB 5.0 MAT-file\0\1IM", "a MATLAB file"),
        ("bags.mat", "MATLAB 5.0 MAT-file Platform: posix".ljust(600), "a MATLAB file"),
        ("d.svm", "0:0:-1 1:-0.15 2:-1.71\n1:0:-1 1:0.71 2:-0.25\n", "a file in LIBSVM's format, or SVMlight's"),
        ("model", pickle.dumps({"a": 1.0}), "a model or another pickle"),
        ("a.feather", b"ARROW1\0\0", "an Arrow or Feather file"),
        ("a.xls", b"\xd0\xcf\x11\xe0\0", "an Excel workbook of the old kind"),
        ("a.npy.gz", gzip.compress(b"\x93NUMPY\1\0"), "a NumPy array"),
        ("a.h5", "version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        ("a.csv", "<!DOCTYPE html>\n<html>", "a web page"),
        ("a.txt", "+1 1:0.5 7:1\n-1 2:3\n", "a file in LIBSVM's format"),
    ],
    ids=range(11),
)
def test_a_file_that_is_not_read_is_named_for_what_it_is(refusal, name, content, kind):
    assert f"{name}: this is {kind}" in refusal(content, name)


@pytest.mark.parametrize(
    ("name", "module", "advice"),
    [
        ("a.h5", "h5py", "pip install '.[hdf5]' in milcli's folder"),
        ("a.xlsx", "python_calamine", "pip install '.[excel]' in milcli's folder"),
        (
            "a.pt",
            "torch",
            "reading it needs torch. Install the extra: pip install '.[neural]'",
        ),
    ],
)
def test_a_missing_library_gets_one_line(refusal, monkeypatch, name, module, advice):
    monkeypatch.setitem(sys.modules, module, None)
    message = refusal(b"\0", name)
    assert advice in message
    assert "\n" not in message
