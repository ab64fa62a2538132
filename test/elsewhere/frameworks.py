"""Marks in real frameworks, on the CPU: frameworks.py SCENARIO [ARGUMENT]."""

import ctypes
import importlib
import pickle
import sys

import cudalat
import torch

# Marks are recorded once CUDA has started.
cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0
assert cuda.cuCtxSynchronize() == 0


def train(name):
    """Two epochs of three steps, with the callback for that package."""
    package = importlib.import_module(name)
    is_lightning = "lightning" in name
    module = importlib.import_module(
        "cudalat.lightning" if is_lightning else "cudalat.transformers"
    )
    # As for a spawned rank.
    callbacks = [pickle.loads(pickle.dumps(module.MarkSteps()))]
    data = [{"x": torch.ones(1)}] * 3

    class Model(package.LightningModule if is_lightning else torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1, 1)

        def forward(self, x):
            return {"loss": self.layer(x).sum()}

        def training_step(self, batch):
            return self(**batch)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters())

    if is_lightning:
        trainer = package.Trainer(
            max_epochs=2, accelerator="cpu", logger=False, callbacks=callbacks
        )
        trainer.fit(Model(), torch.utils.data.DataLoader(data))
    else:
        options = {"num_train_epochs": 2, "per_device_train_batch_size": 1, "use_cpu": True}
        arguments = package.TrainingArguments("out", **options)
        package.Trainer(Model(), arguments, train_dataset=data, callbacks=callbacks).train()


def compiled():
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    def work(x, number, breaks=False):
        cudalat.step("inner", number)
        with cudalat.range("inner"):
            x = x + 1
            if breaks:
                torch._dynamo.graph_break()
        return x * 2

    whole = torch.compile(work, backend=backend, fullgraph=True)
    for number in range(12):
        with cudalat.range("outer"):
            whole(torch.ones(1), number)
    assert len(graphs) == 1
    torch._dynamo.reset()
    for number in range(3):
        torch.compile(work, backend=backend)(torch.ones(1), number, breaks=True)


globals()[sys.argv[1]](*sys.argv[2:])
