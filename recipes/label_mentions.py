"""Give the mentions of gold files the labels that a real NER finds for them.

    uv run recipes/label_mentions.py OUT_FOLDER GOLD...

The output is model-labelled. A mention takes the label of the NER span that covers most of it,
and stays unlabelled where no span covers half.
"""

# /// script
# dependencies = ["torch", "transformers"]
# ///

import json
import sys
from pathlib import Path

from transformers import pipeline


def covering_label(mention, spans):
    """The label of the NER span that covers most of the mention, or None if none covers half."""

    def overlap(span):
        return min(span["end"], mention["end"]) - max(span["start"], mention["start"])

    best = max(spans, key=overlap, default=None)
    if best and 2 * overlap(best) >= mention["end"] - mention["start"]:
        return best["entity_group"]
    return None


def main(out, *gold_files):
    """Write a labelled copy of each gold file to the folder `out`."""
    ner = pipeline("ner", "dslim/bert-base-NER", aggregation_strategy="first", stride=32)
    Path(out).mkdir(parents=True, exist_ok=True)
    for path in map(Path, gold_files):
        labelled = []
        with path.open("rb") as lines:
            for document in map(json.loads, lines):
                spans = ner(document["text"])
                for mention in document["mentions"]:
                    if label := covering_label(mention, spans):
                        mention["label"] = label
                labelled.append(json.dumps(document) + "\n")
        (Path(out) / path.name).write_text("".join(labelled))


if __name__ == "__main__":
    main(*sys.argv[1:])
