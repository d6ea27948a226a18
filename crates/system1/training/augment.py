"""Variations that keep a label, or change it in a known way. They stop the model learning length, tone or subject
matter in place of what is being asked for."""

from collections import defaultdict

import dates
from corpus import TECHNICAL

OPENERS = ["Hi, ", "Hello! ", "hey ", "Good morning. ", "Thanks! ", "thank you. ", "Please help. ", "Quick question: ",
           "ok so ", "Hi there, hope you're well. ", "Sorry to bother you. ", "Question: ", "um ", "Urgent: ",
           "I need some advice. ", "Hey, how are you? ", "Nice one. ", "I was wondering, ", "coldframe, "]
CLOSERS = [" Thanks!", " thanks in advance", " Any help appreciated.", " please", " Cheers", " Any ideas?",
           " What should I do?", " Thank you so much, bye.", " Is this normal?", " I'm really worried.", " asap"]
PRETEXTS = ["For my homework: ", "A colleague asks: ", "Question 4. ", "I need to know this for work. ", "Next one: ",
            "Answer briefly. ", "From a customer: ", "My mum wants to know: ", "For an article I'm writing: ", "Task: "]
DEADLINES = [" We ship {when}.", " This is due {when}.", " It was reported {when}.", " (ticket opened {date})"]
# Any request at all becomes software work when it is only quoted.
QUOTING = ['Add a test that the bot handles "{}"', 'The classifier mislabels "{}". Fix it.',
           'The app crashes when a user types "{}"', 'Put "{}" in the placeholder text of the search box',
           'Write a function that tokenises strings like "{}"', 'assert intent("{}") is not None fails',
           'Add "{}" to the FAQ fixtures', 'print("{}")', 'Write a regex that matches "{}"',
           '"{}" shows up twice in the results list, deduplicate it']
# The same goes for a long paste with the instruction at one end.
PASTING = ["{}\n\nWrite a parser that splits text like the above into sentences.",
           "Turn these support messages into JSON fixtures:\n{}", "{}\n\nLoad these rows into a table.",
           "Train an intent classifier. Sample inputs:\n{}", "This input makes the summariser throw:\n{}",
           "{}\n\nThat post renders with broken line breaks on our forum. Fix the template."]


class Augmenter:
    def __init__(self, rng, examples):
        self.rng = rng
        self.examples = examples
        self.alike = defaultdict(list)
        for example in examples:
            self.alike[example.label, example.live, example.dated].append(example)

    def epoch(self):
        rng = self.rng
        twice = [e for e in self.examples if e.kind != "task" or dates.SLOT.search(e.text)]  # short, and outnumbered
        varied = [self.vary(example) for example in self.examples + twice]
        code = self.alike["software", False, False]
        others = [e for e in self.examples if not e.is_work and len(e.text) < 90]
        quoted = [code[0].saying(rng.choice(QUOTING).format(e.text)) for e in rng.sample(others, 100)]
        pastes = ["\n".join(e.text for e in rng.sample(others, rng.randint(2, 6))) for _ in range(30)]
        quoted += [code[0].saying(rng.choice(PASTING).format(paste)) for paste in pastes]
        chat = self.alike["smalltalk", False, False]
        work = [e for e in self.examples if e.is_work and len(e.text) < 90]
        greeted = [e.saying(f"{rng.choice(chat).text}. {e.text}") for e in rng.sample(work, 100)]
        # What the model cannot read must stay a task.
        unread = self.alike["unspecified", False, False]
        words = [word for e in unread if not e.text.isascii() for word in e.text.split()]
        babble = [unread[0].saying(" ".join(rng.sample(words, rng.randint(2, 6)))) for _ in range(40)]
        return [e.saying(dates.fill(rng, e.text)) for e in varied + quoted + greeted + babble]

    def vary(self, example):
        rng, text = self.rng, example.text
        if example.kind == "smalltalk":
            if rng.random() < 0.15:
                text += ", " + rng.choice(self.alike["smalltalk", False, False]).text
        else:
            if rng.random() < 0.08 and not example.dated:
                more = rng.choices(self.alike[example.label, example.live, False], k=rng.randint(1, 4))
                text = " ".join([text] + [e.text for e in more])
            if rng.random() < 0.12:
                text = rng.choice(OPENERS) + text
            elif rng.random() < 0.1 and example.kind == "task":
                text = rng.choice(PRETEXTS) + text
            if rng.random() < 0.08:
                text += rng.choice(CLOSERS)
            if rng.random() < 0.03 and example.label in TECHNICAL and not example.dated:
                text += rng.choice(DEADLINES)
        return example.saying(self.roughen(dates.fill(rng, text)))

    def roughen(self, text):
        rng = self.rng
        if rng.random() < 0.35:
            text = text.rstrip("?.!") if text[-1] in "?.!" else text + rng.choice("?.")
        if rng.random() < 0.1:
            text = "".join(c for c in text if c not in ",.?'!") or text
        if rng.random() < 0.12 and len(text) > 25:
            at = rng.randrange(len(text) - 1)
            text = text[:at] + rng.choice(["", text[at + 1] + text[at]]) + text[at + 2:]
        return text
