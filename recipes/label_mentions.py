"""Run a real NER over gold files, for the labels of their mentions and for the spotter's training.

    uv run recipes/label_mentions.py OUT_FOLDER GOLD...

The output is model-labelled. `NAME.jsonl` is the gold file, in which a mention has the label of the
NER span that covers at least half of it. `NAME.ner.jsonl` has the texts with the NER's own spans.
To save time the model runs with 8-bit weights, and reads only the start of a long text.
"""

# /// script
# dependencies = ["torch", "transformers"]
# ///

import json
import sys
from pathlib import Path

import torch
from transformers import pipeline

MOST_CHARACTERS = 3000


def covering_label(mention, spans):
    """The label of the NER span that covers most of the mention, or None if none covers half."""

    def overlap(span):
        return min(span["end"], mention["end"]) - max(span["start"], mention["start"])

    best = max(spans, key=overlap, default=None)
    if best and 2 * overlap(best) >= mention["end"] - mention["start"]:
        return best["label"]
    return None


def opening(text):
    """The whole sentences among the first MOST_CHARACTERS of a text."""
    if len(text) <= MOST_CHARACTERS:
        return text
    return text[: text.rfind(". ", 0, MOST_CHARACTERS) + 1]


def find_spans(ner, text):
    """The NER's spans in a text. It reads a line at a time, which is quicker and no worse."""
    spans, start = [], 0
    for line in text.split("\n"):
        for span in ner(line) if line.strip() else []:
            first, end = start + span["start"], start + span["end"]
            spans.append({"start": first, "end": end, "label": span["entity_group"]})
        start += len(line) + 1
    return spans


def main(out, *gold_files):
    """Write the two files for each gold file to the folder `out`."""
    ner = pipeline("ner", "dslim/bert-base-NER", aggregation_strategy="first", stride=32)
    linear_layers = {torch.nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
    torch.ao.quantization.quantize_dynamic(ner.model, linear_layers, inplace=True)
    Path(out).mkdir(parents=True, exist_ok=True)
    for path in map(Path, gold_files):
        labelled, found = [], []
        for document in map(json.loads, path.read_bytes().splitlines()):
            text = opening(document["text"])
            spans = find_spans(ner, text)
            for mention in document["mentions"]:
                if label := covering_label(mention, spans):
                    mention["label"] = label
            labelled.append(json.dumps(document) + "\n")
            found.append(json.dumps({"id": document["id"], "text": text, "mentions": spans}) + "\n")
        (Path(out) / path.name).with_suffix(".ner.jsonl").write_text("".join(found))
        (Path(out) / path.name).write_text("".join(labelled))


if __name__ == "__main__":
    main(*sys.argv[1:])
