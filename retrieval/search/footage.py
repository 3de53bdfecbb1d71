"""Search by a whole video. Each frame is searched for, and all of them judge together."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from statistics import median

from index.parallel import Inline
from retrieval.readings import Footage, Photo
from retrieval.search.context import Context
from retrieval.search.evidence import Evidence, Gathered, Ranking, strongest

ALONE = 5.0  # evidence that one frame's match needs: each further frame is a chance of a false one
LEAD = 15.0  # of a faint match over the middling picture: among lookalikes it says nothing
FEWEST_AGREEING = 4


def gather_frames(
    video: Footage, context: Context, gather: Callable[[Photo, Context], Gathered]
) -> Gathered:
    """A picture is verified by one frame's strong match, or by most frames' faint ones."""
    alone = replace(context, pool=Inline(), show=None)
    frames = [Photo(one, label=video.label, file=video.file, by_graph=True) for one in video.frames]
    entries, votes = defaultdict[int, list[Evidence]](list), Counter[int]()
    for found in context.pool.map(lambda frame: gather(frame, alone), frames):
        usual = median([entry.total for entry in found.ranking.values()] or [0])
        for picture, entry in found.ranking.items():
            entries[picture].append(replace(entry, verified=entry.verified and entry.total > ALONE))
            votes[picture] += entry.total > max(usual + LEAD, 0)
    ranking = Ranking()
    for picture, some in entries.items():
        best = max(some, key=strongest)
        is_agreed = votes[picture] >= max(FEWEST_AGREEING, len(frames) // 2 + 1)
        ranking[picture] = replace(best, verified=best.verified or is_agreed)
    return Gathered(video, ranking, lambda _: {}, [])
