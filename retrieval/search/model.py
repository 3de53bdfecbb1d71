"""A learned model's part in a search by photo or drawing."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import batched

import numpy as np

from graphs.arrays import Floats, best_first, unit_rows
from graphs.find import Find
from graphs.fitted import FOLDER
from graphs.geometry import onto_unit_square
from graphs.matching.fusion import Standings, Weights, fuse
from graphs.matching.pointing import Pointer
from index.errors import InputError
from index.learned.encoder import Encoder
from index.learned.models import load_encoder, same_model
from index.learned.spaces import probe_of
from index.parallel import Inline
from index.store import embeddings
from index.store.pictures import BATCH
from index.vectors.searcher import Searcher
from retrieval.readings import Photo, Reading
from retrieval.search.context import Context
from retrieval.search.evidence import Evidence, Ranking
from retrieval.search.expansion import expand, like_embeddings
from retrieval.search.sources import ByEmbedding

WEIGHTS_FILE = FOLDER / "fusion.json"
TYPICAL = 400  # pictures that stand for the collection
PROPOSED = {"scene": 100, "shape": 300}  # pictures that the model proposes, at least
FEW = 20  # pictures: the mean of so few says more of each than of the collection
RUNNER_UP = 30  # the rank of a good picture that is likely to be a wrong one
DOUBTED = 0.5  # of the third best's evidence, under which a drawing's hit is not verified
PATCH_WEIGHT = 3.0  # of the best patches' fit to a part, against that of the whole picture
BY_MODEL = frozenset({"model"})


@cache
def fusion_weights(model: str, mode: str) -> Weights:
    fitted = json.loads(WEIGHTS_FILE.read_text())
    return Weights(**fitted.get(model, next(iter(fitted.values())))[mode])


def shared_encoder(models: list[embeddings.Model | None]) -> Encoder | None:
    """Scores from different models, or with and without one, cannot share a ranking."""
    known = [model for model in models if model]
    if not known:
        return None
    if len(known) < len(models):
        raise InputError("Not every collection has it.")
    for model in known[1:]:
        if not same_model(known[0], model):
            raise InputError(
                f"The collections have different ones: {known[0].source} and {model.source}."
            )
    return load_encoder(known[0], download=False)


def pointed_at(embedding: Floats, picture: int, searcher: Searcher) -> list[Find]:
    """Where a picture's patches fit an embedding. A transform starts from the unit square."""
    return [
        find
        for tokens in searcher.tokens([picture]).values()
        for _, graph in searcher.graphs([picture])
        for find in Pointer(tokens, embedding, graph).finds()
    ]


def model_for(reading: Reading, context: Context) -> tuple[Model | None, list[str]]:
    """None where the model has no say, with a note if it should have had one."""
    searcher = context.searcher
    if context.chosen is not None or not any(searcher.models) or not reading.embedded:
        return None, []
    try:
        encoder = shared_encoder(searcher.models)
    except InputError as error:
        return None, [f"Searching by contours alone, without the learned model. {error}"]
    pictures = searcher.pictures()
    typical = searcher.embeddings(pictures[:: -(-len(pictures) // TYPICAL)])
    if not encoder or not typical:
        return None, []
    alone = not isinstance(context.pool, Inline)
    embedding = reading.embedded(partial(encoder.embed, alone=alone))
    return Model(encoder.name, embedding, typical, reading, context), []


class Model:
    """What one reading asks for, in the embeddings of one collection."""

    def __init__(
        self,
        name: str,
        embedding: Floats,
        typical: dict[int, Floats],
        reading: Reading,
        context: Context,
    ) -> None:
        self._reading, self._context, self._typical = reading, context, list(typical)
        self._embeddings = dict(typical)  # those that have been read so far
        self._centre = np.sum(list(typical.values()), axis=0) / max(len(typical), FEW)
        self._weights = context.settings.fusion or fusion_weights(name, reading.mode)
        self.probe = probe_of(name, embedding, self._centre, reading.mode == "shape")

    def fused(
        self, ranking: Ranking, locate: Callable[[int], list[Find]], is_part: bool
    ) -> Ranking:
        """The graph's pictures and the model's, in one order."""
        pictures, standings = self.standings(ranking, is_part)
        terms = fuse(standings, self._weights)
        totals = np.sum(list(terms.values()), axis=0)
        best = best_first(totals, max(self._context.wanted, len(ranking)))
        least = DOUBTED * totals[best[:3][-1]] if self._reading.mode == "shape" else -np.inf
        fused = {}
        for i in np.union1d(best, np.flatnonzero(standings.verified)).tolist():
            picture, named = pictures[i], {name: float(terms[name][i]) for name in terms}
            if entry := ranking.get(picture):
                verified = bool(entry.verified and totals[i] >= least)
                fused[picture] = replace(entry, terms=named, verified=verified)
            else:
                finds = partial(locate, picture)
                fused[picture] = Evidence(self._reading, picture, named, False, finds, BY_MODEL)
            if isinstance(self._reading, Photo) and not (entry := fused[picture]).verified:
                fused[picture] = replace(
                    entry, finds=partial(self._of_its_kind, self._reading, entry)
                )
        return fused

    def _of_its_kind(self, photo: Photo, entry: Evidence) -> list[Find]:
        """The patches box another thing of a part's kind, and stand in where the graph has none."""
        if not photo.boxed and (guesses := entry.finds()):
            return guesses
        frame = np.array([0, 0, *photo.picture.rgb.shape[1::-1]], np.float32) - 0.5
        finds = pointed_at(self.probe, entry.picture, self._context.searcher)
        return [find.after(onto_unit_square(frame)) for find in finds] or entry.finds()

    def _in_patches(self, pictures: list[int]) -> Floats:
        """How much better than usual each picture's best patches fit a part."""
        fits: dict[int, float] = {}
        for some in batched(pictures, BATCH, strict=False):
            fits |= self._context.searcher.patch_fits(some, self.probe)
        usual = float(np.median(list(fits.values()))) if fits else 0
        return np.array([fits.get(picture, usual) - usual for picture in pictures], np.float32)

    def standings(self, ranking: Ranking, is_part: bool) -> tuple[list[int], Standings]:
        """Of the graph's pictures, the model's, and for a drawing those like the best of both."""
        context = self._context
        count = max(PROPOSED[self._reading.mode], context.wanted)
        (nearest,) = context.ask(ByEmbedding(self.probe, count))
        pictures = sorted({*ranking, *self._typical, *nearest.best(count)})
        if self._reading.mode == "shape" and context.uses("model expansion"):
            terms = fuse(self._standings(pictures, ranking), self._weights, alone=True)
            totals = zip(pictures, np.sum(list(terms.values()), axis=0).tolist(), strict=True)
            so_far = {one: Evidence(self._reading, one, {"fused": total}) for one, total in totals}
            for alike in expand(so_far, context, like_embeddings):
                pictures = sorted({*pictures, *alike.best(count)})
        standings = self._standings(pictures, ranking)
        patches = PATCH_WEIGHT * self._in_patches(pictures) if is_part else 0
        return pictures, replace(standings, cosines=standings.cosines + patches)

    def _standings(self, pictures: list[int], ranking: Ranking) -> Standings:
        """A picture that has no embedding yet is taken to be like any other."""
        unread = [picture for picture in pictures if picture not in self._embeddings]
        self._embeddings |= self._context.searcher.embeddings(unread)
        vectors = np.array([self._embeddings.get(picture, self._centre) for picture in pictures])
        vectors = unit_rows(vectors - self._centre)
        matched = {picture: entry.total for picture, entry in ranking.items()}
        falling = sorted(matched.values(), reverse=True) or [0]
        runner_up = falling[min(RUNNER_UP, len(falling) // 2)]
        return Standings(
            np.array([matched.get(one, -np.inf) - runner_up for one in pictures], np.float32),
            np.array([one in ranking and ranking[one].verified for one in pictures]),
            vectors @ self.probe,
            vectors,
            np.isin(pictures, self._typical),
        )
