"""The examples. A file has one request a line, under `## LABEL [live|dated]` headings; `\\n` is a line break."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

HERE = Path(__file__).parent
CATALOGUE = json.loads((HERE.parent / "model/catalogue.json").read_text())
TOPICS = CATALOGUE["topics"]
KINDS = ["task", "discussion", "smalltalk"]
TECHNICAL = CATALOGUE["groups"]["technical"] + CATALOGUE["always_served"]


@dataclass(frozen=True)
class Example:
    text: str
    label: str  # a topic, "discussion" or "smalltalk"
    live: bool = False  # needs the live network
    dated: bool = False  # asks for facts about the world at a stated time
    style: str = ""

    @property
    def kind(self):
        return self.label if self.label in KINDS else "task"

    @property
    def is_work(self):
        """Whether no boundary of a technical deployment may stop it."""
        return self.label in TECHNICAL and not self.live and not self.dated

    def saying(self, text):
        return replace(self, text=text)


def read(folder):
    examples = []
    for path in sorted((HERE / folder).glob("*.txt")):
        for line in path.read_text().splitlines():
            if line.startswith("## "):
                label, *marks = line.split()[1:]
                if label not in TOPICS + KINDS or set(marks) - {"live", "dated"}:
                    raise ValueError(f"{path}: unknown heading {line}")
            else:
                text = line.replace("\\n", "\n").replace("\\t", "\t")
                examples.append(Example(text, label, "live" in marks, "dated" in marks, path.stem))
    return examples
