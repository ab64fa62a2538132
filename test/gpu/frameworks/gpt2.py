"""GPT-2 (124 million parameters) with random weights, in plain PyTorch."""

import torch
from torch import nn
from torch.nn import functional

WIDTH, HEADS, LAYERS, WORDS, POSITIONS = 768, 12, 12, 50257, 1024


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 4 * WIDTH),
            nn.GELU("tanh"),
            nn.Linear(4 * WIDTH, WIDTH),
        )

    def forward(self, x):
        query, key, value = self.project(x).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.merge(attended.transpose(1, 2).flatten(2))
        return x + self.feed_forward(x)


class GPT2(nn.Module):
    def __init__(self):
        super().__init__()
        with torch.device("cuda"):
            self.words = nn.Parameter(torch.randn(WORDS, WIDTH) * 0.02)
            self.positions = nn.Parameter(torch.randn(POSITIONS, WIDTH) * 0.02)
            self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)), nn.LayerNorm(WIDTH))

    def forward(self, tokens):
        x = functional.embedding(tokens, self.words) + self.positions[: tokens.shape[1]]
        return functional.linear(self.blocks(x), self.words)

    def train_step(self, tokens):
        """Plain gradient descent, written out because torch.optim takes seconds to import."""
        functional.cross_entropy(self(tokens).flatten(0, 1), tokens.flatten()).backward()
        with torch.no_grad():
            for parameter in self.parameters():
                parameter.sub_(parameter.grad, alpha=1e-4)
        self.zero_grad()


def random_tokens(batch, length):
    return torch.randint(WORDS, (batch, length), device="cuda")
