"""The head that reads which time a request speaks of. For each token it sees a window of word embeddings, and
predicts the century, decade, unit and month of the year that ends there, if one does."""

import re

import torch
import torch.nn.functional as F
from torch import nn

import dates
from encoder import WIDTH, matrix_bytes, padded

REACH, NARROW, HIDDEN = 6, 64, 160
FIRST_CENTURY, LAST_CENTURY = 18, 22  # each stands for those beyond it too
SIZES = [2 + LAST_CENTURY - FIRST_CENTURY, 10, 10, 13]
GAIN = 16  # word embeddings are small
STEPS, BATCH = 2400, 48
IGNORED = -100
QUANTITIES = ["${}", "£{}", "{} dollars", "{} people", "{} km", "{} points", "port {}", "#{}", "{} mg", "0.{}", "{}0",
              "1{}", "{} votes", "room {}", "{} bytes"]


class Period(nn.Module):
    def __init__(self, words):
        super().__init__()
        self.words = words
        self.narrow = nn.Linear(WIDTH, NARROW)
        self.window = nn.Linear(NARROW * (2 * REACH + 1), HIDDEN)
        self.read = nn.Linear(HIDDEN, sum(SIZES))

    def forward(self, ids):
        x = F.gelu(self.narrow(self.words[ids] * GAIN)) * (ids != 0)[..., None]
        windows = F.pad(x, (0, 0, REACH, REACH)).unfold(1, 2 * REACH + 1, 1).transpose(2, 3)[ids != 0]
        return self.read(F.gelu(self.window(windows.flatten(1)))).split(SIZES, -1)

    def bytes(self):
        return (matrix_bytes(self.narrow.weight * GAIN, self.narrow.bias)
                + matrix_bytes(self.window.weight, self.window.bias) + matrix_bytes(self.read.weight, self.read.bias))


def sample(rng, tokenizer, frames, fillers):
    """A few words around one or two times or quantities, with each token's labels."""
    text, ends = "", {}
    for _ in range(rng.choice([1, 1, 2])):
        if rng.random() < 0.4:
            before, slot, after = dates.SLOT.split(rng.choice(frames))
        else:
            words = rng.choice(fillers).split()
            at = rng.randint(0, len(words))
            before, after = " ".join(words[:at][-4:]) + " ", rng.choice(["", "", ",", "?", "."]) + " " + " ".join(words[at:][:3])
            slot = rng.choice(["when", "date", "year", "quantity"])
        text += before
        if slot == "quantity":
            text += rng.choice(QUANTITIES).format(dates.any_year(rng))
        else:
            mention = dates.mention(rng, slot, dates.any_year(rng))
            ends[len(text) + mention.last_digit] = mention
            text += mention.text
        text += after + " "
    encoding = tokenizer.encode(text)
    labels = [[0, IGNORED, IGNORED, IGNORED] for _ in encoding.ids]
    for at, mention in ends.items():
        century = min(max(mention.year // 100, FIRST_CENTURY), LAST_CENTURY) - FIRST_CENTURY + 1
        labels[encoding.char_to_token(at)] = [century, mention.year // 10 % 10, mention.year % 10, mention.month]
    return encoding.ids, labels


def train(rng, tokenizer, words, examples):
    frames = [e.text for e in examples if len(dates.SLOT.findall(e.text)) == 1]
    fillers = [e.text for e in examples if not dates.SLOT.search(e.text) and not re.search(r"\d{4}", e.text)]
    model = Period(words)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=STEPS, pct_start=0.1)
    for step in range(STEPS):
        ids, labels = zip(*(sample(rng, tokenizer, frames, fillers) for _ in range(BATCH)))
        labels = torch.tensor([label for row in labels for label in row])
        losses = [F.cross_entropy(logits, labels[:, part]) for part, logits in enumerate(model(padded(ids)))]
        optimiser.zero_grad()
        (5 * losses[0] + sum(losses[1:])).backward()
        optimiser.step()
        schedule.step()
        if step % 400 == 399:
            print(f"period step {step + 1}: losses", *(f"{loss.item():.4f}" for loss in losses), flush=True)
    return model
