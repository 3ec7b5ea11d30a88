"""Object-detection metrics for MLflow.

The names are listed in `__init__.pyi`. Each loads on first use, so that scoring never imports
MLflow, matplotlib or torch.
"""

import concurrent.futures.thread  # noqa: F401  It cannot be imported once the main thread has ended.

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# The callbacks need their frameworks, which `import *` must not.
__all__ = [name for name in _names if not name.endswith("Callback")]
