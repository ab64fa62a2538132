"""The benchmark's workloads on a Llama of 1.2 billion parameters, with random weights."""

import functools

import torch
from bench_turns import microseconds, serve
from transformers import LlamaConfig, LlamaForCausalLM

CONFIG = LlamaConfig(
    vocab_size=128256,
    hidden_size=2048,
    intermediate_size=8192,
    num_hidden_layers=16,
    num_attention_heads=32,
    num_key_value_heads=8,
    tie_word_embeddings=True,
)
TOKENS = 4
POOL = torch.cuda.graph_pool_handle()

torch.set_grad_enabled(False)
# cuDNN would build a plan for each new length.
torch.backends.cuda.enable_cudnn_sdp(False)
torch.set_default_dtype(torch.bfloat16)
with torch.device("cuda"):
    model = LlamaForCausalLM(CONFIG).eval()
    token, position = (torch.zeros(1, 1, dtype=torch.int64) for _ in range(2))
    mask = torch.zeros(1, 1, 1, 1)
    prompt = torch.ones(1, 32, dtype=torch.int64)


def forward():
    return model(token, attention_mask=mask, position_ids=position, use_cache=False).logits


def generate():
    lengths = {"min_new_tokens": TOKENS, "max_new_tokens": TOKENS}
    model.generate(prompt, attention_mask=prompt, pad_token_id=0, do_sample=False, **lengths)


def capture(function):
    """Returns what replays it and gives its result."""
    function()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool=POOL):
        result = function()
    return lambda: graph.replay() or result


def step(compute):
    """As a server does: it reads each token before it asks for the next."""
    token.copy_(compute().argmax(-1))
    token.item()


# Graphs are built at their first turn, since bare CUPTI 13.0 is slower ever after.
@functools.cache
def whole_graph():
    return capture(forward)


@functools.cache
def graph_of(mlp):
    given = torch.zeros(1, 1, CONFIG.hidden_size, device="cuda")
    replay = capture(lambda: type(mlp).forward(mlp, given))
    return lambda hidden: (given.copy_(hidden), replay())[1]


def piecewise():
    """Attention is eager, between the graphs of the other layers."""
    for layer in model.model.layers:
        layer.mlp.forward = graph_of(layer.mlp)
    result = microseconds(lambda: step(forward), 4)
    for layer in model.model.layers:
        del layer.mlp.forward
    return result


generate()
serve(
    {
        "generate": lambda: microseconds(generate, 1) / TOKENS,
        "piecewise": piecewise,
        "graph-step": lambda: microseconds(lambda: step(whole_graph()), 10),
    }
)
