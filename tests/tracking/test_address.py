import pytest

from mlflow_detmetrics.tracking.client.address import (
    current_address,
    public_uri,
    without_credentials,
)


@pytest.mark.parametrize(
    ("uri", "public"),
    [
        ("https://ann:hunter2@host/mlflow", "https://host/mlflow"),
        ("postgresql://ann:a/b?c@hunter2@host:5432/db", "postgresql://host:5432/db"),
        ("postgresql://host/db?user=ann@corp&password=hunter2", "postgresql://host/db"),
        ("mysql://ann:hunter2@host/db?role=ann@corp", "mysql://host/db"),
        ("sqlite:////home/bo@corp/mlflow.db", "sqlite:////home/bo@corp/mlflow.db"),
    ],
)
def test_credentials_are_left_out_wherever_they_stand(uri, public):
    assert public_uri(uri) == public
    assert "hunter2" not in without_credentials(f"Cannot open {uri} today", uri)


@pytest.mark.parametrize("uri", ["sqlite:///store", "file:./store", "store"])
def test_a_store_on_disk_is_addressed_from_anywhere(tmp_path, monkeypatch, uri):
    monkeypatch.chdir(tmp_path)
    assert tmp_path.name in current_address(tracking_uri=uri).tracking_uri


def test_a_store_with_a_name_is_not_taken_for_a_folder():
    assert current_address(tracking_uri="databricks").tracking_uri == "databricks"
