"""For Hugging Face: `Trainer(..., callbacks=[cudalat.transformers.MarkSteps()])`."""

from transformers import TrainerCallback, TrainerState

from . import step


class MarkSteps(TrainerCallback):
    """Marks each optimizer step as a step of the series "train"."""

    def on_step_begin(
        self, args: object, state: TrainerState, control: object, **_: object
    ) -> None:
        step("train", state.global_step)
