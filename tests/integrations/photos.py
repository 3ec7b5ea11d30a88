"""The photos that a run's report holds."""

import base64
import io
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image


def photo_sizes(client, run):
    with TemporaryDirectory() as folder:
        page = Path(client.download_artifacts(run.info.run_id, "val_report.html", folder))
        photos = re.findall(rb"data:image/jpeg;base64,([\w+/=]+)", page.read_bytes())
    return {Image.open(io.BytesIO(base64.b64decode(photo))).size for photo in photos}
