"""For Hugging Face: `Trainer(..., callbacks=[cudalat.transformers.MarkSteps()])`."""

from typing import Any

from transformers import TrainerCallback

from . import step


class MarkSteps(TrainerCallback):
    """Marks each optimizer step as a step of the series "train"."""

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        step("train", state.global_step)
