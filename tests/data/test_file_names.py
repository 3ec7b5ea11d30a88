from pathlib import Path

import pytest

from mlflow_detmetrics.data.file_names import short_names


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["/home/me/val/1.jpg"], ["1.jpg"]),
        (["/home/me/a/1.jpg", "/mnt/b/2.jpg"], ["1.jpg", "2.jpg"]),
        (["/home/me/a/1.jpg", "/mnt/b/1.jpg", "/mnt/b/2.jpg"], ["a/1.jpg", "b/1.jpg", "b/2.jpg"]),
        (["/data/a/val/1.jpg", "/data/b/val/1.jpg"], ["a/val/1.jpg", "b/val/1.jpg"]),
        (["/a/1.jpg", "/b/a/1.jpg"], ["a/1.jpg", "b/a/1.jpg"]),
    ],
)
def test_names_are_short_distinct_and_never_absolute(paths, names):
    assert list(short_names(str(Path(path)) for path in paths).values()) == names
