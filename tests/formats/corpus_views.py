"""A corpus as plain values, for assertions."""

import krippendorff


def list_votes(corpus):
    """List each vote as an item's id, an annotator, and a class or a tuple of classes."""
    classes, ids = corpus.scale.classes, corpus.items.ids.to_list()

    def get_class_names(label):
        return tuple(classes[i] for i in label) if isinstance(label, list) else classes[label]

    rows = corpus.votes.select("item", "annotator", "label").rows()
    return [(ids[item], annotator, get_class_names(label)) for item, annotator, label in rows]


def list_labels(corpus):
    return [label for _, _, label in list_votes(corpus)]


def snapshot_corpus(corpus):
    """Return everything that two readings of the same data must share."""
    return corpus.scale, corpus.items.texts.to_dicts(), sorted(list_votes(corpus), key=str)


def compute_alpha(corpus, level="nominal"):
    counts = corpus.count_votes()[:, 0].astype(int)
    return krippendorff.alpha(value_counts=counts, level_of_measurement=level)
