"""`on_cpus.py SCRIPT ...` runs a script's ranks without the GPUs that it takes for granted."""

import runpy
import sys

import torch
from torch.nn.parallel import DistributedDataParallel

initialise = DistributedDataParallel.__init__
DistributedDataParallel.__init__ = lambda self, *args, **options: initialise(
    self, *args, **options | {"device_ids": None}
)
torch.cuda.set_device = lambda _device: None
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
