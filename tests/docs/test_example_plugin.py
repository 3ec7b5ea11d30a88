import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.scenes import a_truth, an_object

PLUGIN = Path(__file__).resolve().parents[2] / "docs" / "examples" / "csv_plugin"


def test_installed_plugin_is_found_through_its_entry_point(store, tmp_path):
    site = tmp_path / "site"
    install = ["pip", "install", "--quiet", "--no-build-isolation", "--no-index", "--target", site]
    subprocess.run([sys.executable, "-m", *install, PLUGIN], check=True)
    objects = [an_object(), an_object(category=2)]
    Path("truth.json").write_text(json.dumps(a_truth(objects)))
    Path("found.csv").write_text("image,class,x,y,w,h,score\n1,1,10,10,40,40,0.9\n")

    command = [sys.executable, "-c", "from mlflow_detmetrics.cli import main; main()"]
    printed = subprocess.check_output(
        [*command, "eval", "truth.json", "found.csv", "--json"],
        env=os.environ | {"PYTHONPATH": str(site)},
    )
    metrics = store.get_run(json.loads(printed)["run_id"]).data.metrics
    assert (metrics["val/mAP"], metrics["val/worst_AP"]) == (0.5, 0)
