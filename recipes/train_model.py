"""Train the shipped model: `uv run python -m recipes.train_model`."""

from cpsr.scoring.model import SHIPPED_MODEL
from cpsr.training.train import TrainingSet, train
from recipes.materials import SETS, gold_kb, labelled_gold, sample_kb

KB_SIZES = (1, 4, 16)


def training_sets(kb_sizes=KB_SIZES):
    """The training documents, paired with each of the KBs that the shipped model is fitted on."""
    documents = [document for name in SETS for document in labelled_gold("train", name)]
    partial = [TrainingSet(sample_kb(one_in), documents) for one_in in kb_sizes]
    # The sample knows little of most documents' topics, so its graph is seldom decisive. A KB made
    # of half the documents knows those of the other half, as a complete KB would.
    halves = documents[0::2], documents[1::2]
    return partial + [TrainingSet(gold_kb(f"half-{i}", halves[1 - i]), halves[i]) for i in (0, 1)]


if __name__ == "__main__":
    model = train(training_sets(), seed=0)
    model.save(SHIPPED_MODEL)
    print(f"model {model.content_id}, min confidence {model.min_confidence}")
