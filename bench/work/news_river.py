"""River on the news rows."""

import time

from river import cluster, feature_extraction, naive_bayes

from bench.work.news_data import headlines, nmi, second_half, sectioned


def stories(**settings):
    """TextClust. It merges clusters as it goes, so headlines are assigned in an untimed pass."""
    titles, truth = headlines()
    words, model = feature_extraction.BagOfWords(), cluster.TextClust(**settings)
    start = time.process_time()
    for title in titles:
        model.learn_one(words.transform_one(title))
    rate = len(titles) / (time.process_time() - start)
    found = [model.predict_one(words.transform_one(title)) for title in titles]
    return {"nmi": nmi(truth, found), "stories": len(set(found)), "rate": rate}


def sections(alpha, longest):
    words = feature_extraction.BagOfWords(ngram_range=(1, longest))
    model, rows, right = naive_bayes.MultinomialNB(alpha=alpha), sectioned(), []
    start = time.process_time()
    for section, title, text in rows:
        bag = words.transform_one(f"{title} {text}")
        right.append(model.predict_one(bag) == section)
        model.learn_one(bag, section)
    return {"accuracy": second_half(right), "rate": len(rows) / (time.process_time() - start)}
