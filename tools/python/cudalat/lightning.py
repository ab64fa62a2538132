"""For Lightning: `Trainer(callbacks=[cudalat.lightning.MarkSteps()])`."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from . import step

if TYPE_CHECKING:
    from lightning import Trainer

# Lightning comes under two names, and each Trainer takes only callbacks of its own package.
_PACKAGES = [name for name in ("lightning", "pytorch_lightning") if find_spec(name)]
_BASES = [import_module(name).Callback for name in _PACKAGES or ["lightning"]]


class MarkSteps(*_BASES):  # type: ignore[misc]
    """Marks each training batch as a step of the series "train", counted across epochs."""

    def on_train_batch_start(self, trainer: "Trainer", *_: object) -> None:
        step("train", trainer.fit_loop.total_batch_idx)
