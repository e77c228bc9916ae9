"""A small linked corpus to try things on. Its notes are put together from phrases, and no real person wrote one."""

import numpy as np
import polars as pl

from suffuse.engine.arrays import random_generator

_NOTES, _LINKS_EACH, _ON_TOPIC, _STRAY_LINKS = 640, 2, 0.7, 0.2
_SUBJECTS = {
    "farming": "the barley harvest, crop rotation, irrigation of the orchard, a herd of dairy cows, tired soil, "
    "potato blight, the lambing season, manure on the meadow, seed drills, a late frost in the vineyard",
    "astronomy": "a distant galaxy, the rings of Saturn, a new telescope, the orbit of a comet, a lunar eclipse, "
    "dying stars, a meteor shower, the moons of Jupiter, a black hole, sunspots",
    "cooking": "a sourdough loaf, onion soup, the roast chicken, a lemon tart, fresh pasta, a spicy curry, "
    "pickled cucumbers, the chocolate sauce, sharp kitchen knives, a recipe for dumplings",
    "finance": "interest rates, a mortgage, government bonds, the pension fund, rising inflation, the stock market, "
    "a bank loan, the tax return, company dividends, the exchange rate",
    "medicine": "high blood pressure, a flu vaccine, knee surgery, a course of antibiotics, the patient's fever, "
    "diabetes, a chest X-ray, the side effects of a drug, chronic back pain, the hospital ward",
    "music": "a string quartet, the choir's rehearsal, jazz chords, a piano sonata, the drummer's rhythm, "
    "an opera aria, tuning a guitar, a folk song, the brass band, a new symphony",
}
_OPENINGS = (
    "Some notes on",
    "A question about",
    "What we learnt from",
    "A short report on",
    "Second thoughts on",
)
_REMARKS = (
    "We talked at length about {}.",
    "It brought to mind {}.",
    "The last page turns to {}.",
    "Nobody had thought of {}.",
)


def example_documents(seed: int = 0) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Generate 640 short notes on six topics, which link to earlier notes and often stray from their topic.

    Args:
        seed: The random seed.

    Returns:
        A frame of links; one of ids and texts, oldest first; and one with each note's true topic.

    Examples:
        >>> links, documents, topics = suffuse.example_documents()
        >>> documents.columns, topics["label"].n_unique()
        (['id', 'text'], 6)
    """
    rng, subjects = random_generator(seed), [each.split(", ") for each in _SUBJECTS.values()]
    topics = rng.integers(len(subjects), size=_NOTES)
    ids, texts, links = [f"note{at:03}" for at in range(_NOTES)], [], []
    for at, topic in enumerate(topics):
        first, *others = (
            rng.choice(subjects[topic if rng.random() < _ON_TOPIC else rng.integers(len(subjects))])
            for _ in range(3)
        )
        remarks = map(str.format, rng.choice(_REMARKS, 2, replace=False), others)
        texts.append(" ".join([f"{rng.choice(_OPENINGS)} {first}.", *remarks]))
        for _ in range(_LINKS_EACH):
            if len(earlier := np.flatnonzero((topics[:at] == topic) | (rng.random() < _STRAY_LINKS))):
                links.append((ids[at], ids[rng.choice(earlier)]))
    return (
        pl.DataFrame(links, ["source", "target"], orient="row"),
        pl.DataFrame({"id": ids, "text": texts}),
        pl.DataFrame({"node": ids, "label": np.array(list(_SUBJECTS))[topics]}),
    )
