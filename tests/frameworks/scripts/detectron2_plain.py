"""`SCRIPT [KEY VALUE]...` runs detectron2's own `plain_train_net.py`, and keeps its figures."""

import json
import sys
from pathlib import Path

from detectron2.utils.env import seed_all_rng
from detectron2_config import cfg
from tools import plain_train_net as plain

do_test, figures = plain.do_test, []
plain.do_test = lambda *args: figures.append(do_test(*args)["bbox"]["AP"] / 100)
cfg.merge_from_list(["MODEL.MASK_ON", False, "MODEL.KEYPOINT_ON", False, *sys.argv[1:]])
Path(cfg.OUTPUT_DIR).mkdir()
seed_all_rng(0)
model = plain.build_model(cfg)
plain.do_train(cfg, model)
plain.do_test(cfg, model)
Path("figures.json").write_text(json.dumps(figures))
