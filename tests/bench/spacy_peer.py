"""spaCy's EntityLinker, in its default architecture, with the candidates that `cpsr` has."""

import json
import random

import numpy as np
import spacy
from spacy.kb import InMemoryLookupKB
from spacy.training import Example
from spacy.util import filter_spans, minibatch

from cpsr import Document, Mention
from cpsr.batch import Batch, prepare
from cpsr.kb.records import TOPIC_SIZE
from cpsr.methods.default import featurise_candidates
from cpsr.stats import LinkingStats


def with_text(document):
    """spaCy needs a text, so where there is none it gets the names, ten to a sentence."""
    if "text" in document:
        return document
    text, mentions = "", []
    for number, mention in enumerate(document["mentions"], 1):
        mentions.append({**mention, "start": len(text), "end": len(text) + len(mention["text"])})
        text += mention["text"] + (" , " if number % 10 else " . ")
    return {**document, "text": text, "mentions": mentions}


class SpacyPeer:
    def __init__(self, kb, documents):
        """`documents` are all that it will see, since its KB holds only their names."""
        spacy.util.fix_random_seed(0)
        self.kb = kb
        self.nlp = spacy.blank("en")
        self.nlp.add_pipe("sentencizer")
        names = {span.text for each in documents for span in self._annotate(each)[0].ents}
        self.nlp.add_pipe("entity_linker").set_kb(lambda vocab: self._fill(vocab, sorted(names)))
        self.nlp.initialize()

    def _fill(self, vocab, names):
        store, known = InMemoryLookupKB(vocab, TOPIC_SIZE), set()
        prepared = [prepare(Document([Mention(text=name)]), self.kb) for name in names]
        candidates, bounds = featurise_candidates(
            Batch(prepared, self.kb, LinkingStats()), self.kb, 30
        ).candidates
        titles = [entity.title for entity in self.kb.entities(candidates["entity"])]
        for title, entity in zip(titles, candidates["entity"], strict=True):
            if title not in known:
                known.add(title)
                store.add_entity(title, 1, self.kb.arrays.entity_topics[entity] / 127)
        for name, first, end in zip(names, bounds, bounds[1:], strict=False):
            links = candidates["links"][first:end] + 0.1 * (candidates["sources"][first:end] & 1)
            links = links + 0.1 * candidates["variant_links"][first:end] + 0.01
            if first < end:
                store.add_alias(name, titles[first:end], 0.9999 * links / links.sum())
        return store

    def _annotate(self, document):
        """The Doc with its entities, and each mention's span."""
        document = with_text(document)
        doc = self.nlp.make_doc(document["text"])
        spans = [
            doc.char_span(m["start"], m["end"], m.get("label", "NAME"), alignment_mode="expand")
            for m in document["mentions"]
        ]
        doc.ents = filter_spans([span for span in spans if span])
        return doc, spans

    def link_messages(self, messages):
        documents = [json.loads(message) for message in messages]
        annotated = [self._annotate(document) for document in documents]
        linked = self.nlp.pipe(doc for doc, _ in annotated)
        results = []
        for document, (_, spans), doc in zip(documents, annotated, linked, strict=True):
            titles = {(span.start, span.end): span.kb_id_ for span in doc.ents}
            answers = [
                {"start": m["start"], "end": m["end"], "title": s and titles.get((s.start, s.end))}
                for m, s in zip(document["mentions"], spans, strict=True)
            ]
            results.append(json.dumps({"id": document["id"], "annotations": answers}).encode())
        return results

    def _gold_titles(self, document):
        records = self.kb.find([mention["gold"] or "" for mention in document["mentions"]])
        return [record and record.title for record in records]

    def train(self, documents, epochs):
        """Yields after each epoch."""
        examples = []
        sentencizer = self.nlp.get_pipe("sentencizer")
        for document in documents:
            reference, spans = self._annotate(document)
            gold = {
                (s.start, s.end): t
                for s, t in zip(spans, self._gold_titles(document), strict=True)
                if s
            }
            store = self.nlp.get_pipe("entity_linker").kb
            reference.ents = [
                spacy.tokens.Span(reference, s.start, s.end, s.label, kb_id=title)
                for s in reference.ents
                if (title := gold[s.start, s.end]) and store.contains_entity(title)
            ]
            if reference.ents:
                reference = sentencizer(reference)
                examples.append(Example(reference.copy(), reference))
        optimizer, shuffler = self.nlp.resume_training(), random.Random(0)
        for epoch in range(1, epochs + 1):
            shuffler.shuffle(examples)
            for batch in minibatch(examples, 8):
                self.nlp.update(batch, sgd=optimizer, drop=0.1, exclude=["sentencizer"])
            yield epoch

    def accuracy(self, documents):
        results = self.link_messages([json.dumps(document) for document in documents])
        is_right = [
            gold is not None and answer["title"] == gold
            for document, result in zip(documents, results, strict=True)
            for mention, gold, answer in zip(
                document["mentions"],
                self._gold_titles(document),
                json.loads(result)["annotations"],
                strict=True,
            )
            if mention["gold"]
        ]
        return float(np.mean(is_right))
