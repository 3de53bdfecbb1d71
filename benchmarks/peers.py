"""The other tools, as their users would run them. None is a dependency of contourdb.

This file imports nothing of contourdb's, so that it can run in an environment of its own:

    pip install torch transformers pillow faiss-cpu opencv-python-headless imagehash openfdcm

`benchmarks/speed.py` calls it as `peers.py TOOL < job.json`, and reads its JSON.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from PIL import Image, ImageOps

CORES = len(os.sched_getaffinity(0))
TOP = 300
# A processor that lacks bfloat16 is several times slower in it.
QUICKEST_FLOAT = "bfloat16" if "bf16" in Path("/proc/cpuinfo").read_text() else "float32"
Job = dict[str, Any]


def read(path: str, side: int) -> Image.Image:
    """Decoded at reduced size, as contourdb does, so that only the methods differ."""
    image = Image.open(path)
    image.draft(
        "RGB", (side * image.width // max(image.size), side * image.height // max(image.size))
    )
    return ImageOps.exif_transpose(image).convert("RGB")


def side_by_side(work: Callable[[str], Any], paths: list[str]) -> list[Any]:
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(work, paths))


class Dinov2:
    """The class token of the whole frame at about 260 patches, in a flat faiss index."""

    REPOSITORY, DIMENSIONS = "facebook/dinov2-small", 384

    def __init__(self, job: Job) -> None:
        import torch

        self.torch, self.dtype = torch, getattr(torch, job.get("dtype", QUICKEST_FLOAT))
        self.model, self.index = self.load().eval(), faiss.IndexFlatIP(self.DIMENSIONS)

    def load(self) -> Any:
        from transformers import AutoModel

        return AutoModel.from_pretrained(self.REPOSITORY, dtype=self.dtype)

    def embed(self, path: str) -> np.ndarray:
        image = read(path, 280)
        columns, rows = (
            14 * max(round((260 * ratio) ** 0.5), 1)
            for ratio in (image.width / image.height, image.height / image.width)
        )
        pixels = np.asarray(image.resize((columns, rows), Image.Resampling.BICUBIC), np.float32)
        pixels = (pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        with self.torch.inference_mode():
            batch = self.torch.from_numpy(pixels).permute(2, 0, 1)[None].to(self.dtype)
            vector = self.model(batch).pooler_output[0].float().numpy()
        return vector / np.linalg.norm(vector)

    def add(self, paths: list[str]) -> int:
        self.torch.set_num_threads(1)  # a picture to a core is quicker than all cores on each
        self.index.add(np.array(side_by_side(self.embed, paths)))
        self.torch.set_num_threads(CORES)
        return 4 * self.index.d

    def search(self, path: str, within: Any) -> list[int]:
        return self.index.search(self.embed(path)[None], TOP, params=within)[1][0].tolist()


class Siglip(Dinov2):
    """SigLIP 2's picture tower alone."""

    REPOSITORY, DIMENSIONS = "google/siglip2-base-patch16-224", 768

    def load(self) -> Any:
        from transformers import SiglipVisionModel

        return SiglipVisionModel.from_pretrained(self.REPOSITORY, dtype=self.dtype)

    def inputs(self, path: str) -> Any:
        square = read(path, 448).resize((224, 224), Image.Resampling.BILINEAR)
        pixels = np.asarray(square, np.float32) / 127.5 - 1
        return self.torch.from_numpy(pixels).permute(2, 0, 1)[None].to(self.dtype)

    def embed(self, path: str) -> np.ndarray:
        with self.torch.inference_mode():
            vector = self.model(self.inputs(path)).pooler_output[0].float().numpy()
        return vector / np.linalg.norm(vector)


class SiglipCentred(Siglip):
    """The mean of the pictures that are searched is taken from each, and from the query."""

    scope = None

    def search(self, path: str, within: Any) -> list[int]:
        if within is not self.scope:
            ids = np.array([i for i in range(self.index.ntotal) if within.sel.is_member(i)])
            vectors = self.index.reconstruct_batch(ids)
            self.scope, self.ids, self.mean = within, ids, vectors.mean(axis=0)
            faiss.normalize_L2(centred := vectors - self.mean)
            self.centred = centred
        return self.ids[np.argsort(self.centred @ (self.mean - self.embed(path)))[:TOP]].tolist()


class SiglipWords(Siglip):
    """Its text tower alone. It takes words in place of paths."""

    def load(self) -> Any:
        from transformers import AutoTokenizer, SiglipTextModel

        self.tokenizer = AutoTokenizer.from_pretrained(self.REPOSITORY)
        return SiglipTextModel.from_pretrained(self.REPOSITORY, dtype=self.dtype)

    def inputs(self, path: str) -> Any:
        options = {"padding": "max_length", "max_length": 64, "return_tensors": "pt"}
        return self.tokenizer(path.lower(), **options).input_ids


class Sift:
    """RootSIFT, a 64-word VLAD, and a RANSAC homography on the best 40."""

    def __init__(self, job: Job) -> None:
        import cv2

        self.cv2 = cv2
        cv2.setNumThreads(1)
        samples = side_by_side(self.features, job["training"])
        self.words = faiss.Kmeans(128, 64, niter=10, seed=1)
        self.words.train(np.concatenate([descriptors for _, descriptors in samples]))
        self.index, self.stored = faiss.IndexFlatIP(64 * 128), []

    def features(self, path: str) -> tuple[np.ndarray, np.ndarray]:
        grey = np.asarray(ImageOps.contain(read(path, 512), (512, 512)).convert("L"))
        points, found = self.cv2.SIFT_create(1000).detectAndCompute(grey, None)
        found = np.zeros((0, 128), np.float32) if found is None else found
        places = np.array([point.pt for point in points], np.float32).reshape(-1, 2)
        return places, np.sqrt(found / (found.sum(axis=1, keepdims=True) + 1e-9))

    def vlad(self, descriptors: np.ndarray) -> np.ndarray:
        centres = self.words.centroids
        nearest = (descriptors @ centres.T - 0.5 * (centres**2).sum(axis=1)).argmax(axis=1)
        sums = (nearest == np.arange(64)[:, None]).astype(np.float32) @ (
            descriptors - centres[nearest]
        )
        sums /= np.linalg.norm(sums, axis=1, keepdims=True) + 1e-9
        return (sums / (np.linalg.norm(sums) + 1e-9)).reshape(1, -1)

    def add(self, paths: list[str]) -> int:
        self.stored = side_by_side(self.features, paths)
        self.index.add(np.concatenate([self.vlad(found) for _, found in self.stored]))
        return 4 * 64 * 128 + 136 * sum(len(places) for places, _ in self.stored) // len(paths)

    def inliers(self, query: tuple[np.ndarray, np.ndarray], picture: int) -> int:
        places, found = self.stored[picture]
        if min(len(places), len(query[0])) < 4:
            return 0
        distances, nearest = faiss.knn(query[1], found, 2)
        good = distances[:, 0] < 0.64 * distances[:, 1]
        if good.sum() < 6:
            return 0
        mask = self.cv2.findHomography(
            query[0][good], places[nearest[good, 0]], self.cv2.USAC_FAST, 6
        )[1]
        return 0 if mask is None else len(set(nearest[good, 0][mask.ravel() > 0]))

    def search(self, path: str, within: Any) -> list[int]:
        query = self.features(path)
        order = self.index.search(self.vlad(query[1]), TOP, params=within)[1][0].tolist()
        return (
            sorted(order[:40], key=lambda picture: -max(self.inliers(query, picture), 8))
            + order[40:]
        )


class Phash:
    def __init__(self, job: Job) -> None:
        import imagehash

        self.bits = lambda path: np.packbits(imagehash.phash(read(path, 64)).hash)
        self.index = faiss.IndexBinaryFlat(64)

    def add(self, paths: list[str]) -> int:
        self.index.add(np.array(side_by_side(self.bits, paths)))
        return 8

    def search(self, path: str, within: Any) -> list[int]:
        return self.index.search(self.bits(path)[None], TOP, params=within)[1][0].tolist()


class Fdcm:
    """OpenFDCM at 13 scales on each picture's 300 longest segments. It has no index: it scans.

    The distance maps would not all fit in memory, so each meets every query as it is built.
    """

    def __init__(self, job: Job) -> None:
        import openfdcm

        self.fdcm, self.pool = openfdcm, openfdcm.ThreadPool(CORES)
        self.lines = {path: np.array(ends, np.float32).T for path, ends in job["lines"].items()}
        self.costs = {query: [] for query in job["queries"]}
        self.spent = dict.fromkeys(job["queries"], 0.0)  # seconds, but for building the maps

    def add(self, paths: list[str]) -> int:
        fdcm, sizes = self.fdcm, np.geomspace(50, 450, 13)
        drawn = {query: [self.lines[query] * size for size in sizes] for query in self.costs}
        lengths = {query: fdcm.get_template_lengths(drawn[query]) for query in drawn}
        steps = fdcm.DefaultMatch(), fdcm.DefaultSearch(4, 4), fdcm.BatchOptimize(10, self.pool)
        settings = fdcm.Dt3CpuParameters(depth=30, dt3Coeff=5.0, padding=1.0)
        for scene in map(self.lines.get, paths):
            distances = fdcm.build_cpu_featuremap(scene, settings, self.pool)
            for query, templates in drawn.items():
                began = time.perf_counter()
                found = fdcm.search(*steps, distances, templates, scene)
                matches = fdcm.penalize(fdcm.ExponentialPenalty(1.5), found, lengths[query])
                self.costs[query].append(min((match.score for match in matches), default=np.inf))
                self.spent[query] += time.perf_counter() - began
        return 0

    def search(self, path: str, within: Any) -> list[int]:
        return np.argsort(self.costs[path]).tolist()


TOOLS = {
    "dinov2": Dinov2,
    "siglip2": Siglip,
    "siglip2-centred": SiglipCentred,
    "siglip2-words": SiglipWords,
    "sift": Sift,
    "phash": Phash,
    "fdcm": Fdcm,
}


def run(name: str, job: Job) -> Job:
    """Index `pictures`, then search with `queries`. `filler` adds that many vectors."""
    tool, pictures = TOOLS[name](job), job["pictures"]
    if job.get("filler"):  # a flat index takes as long whatever its vectors are
        tool.index.add(np.random.default_rng(0).random((job["filler"], tool.index.d), np.float32))
    began = time.perf_counter()
    size = tool.add(pictures) if pictures else 0
    indexing, rankings, times = time.perf_counter() - began, [], []
    scopes = {
        name: faiss.SearchParameters(sel=faiss.IDSelectorBatch(np.array(ids)))
        for name, ids in job.get("scopes", {}).items()
    }
    for number, query in enumerate(job["queries"]):
        within = scopes[job["scope_of"][number]] if scopes else None
        began = time.perf_counter()
        found = tool.search(query, within)
        times.append(time.perf_counter() - began + getattr(tool, "spent", {}).get(query, 0))
        rankings.append(
            [pictures[i] for i in found if 0 <= i < len(pictures) and pictures[i] != query]
        )
    vectors = (
        tool.index.reconstruct_n(0, tool.index.ntotal).tolist() if job.get("vectors") else None
    )
    return {
        "index_s": indexing,
        "query_s": times,
        "bytes": size,
        "vectors": vectors,
        "rankings": rankings,
    }


if __name__ == "__main__":
    print(json.dumps(run(sys.argv[1], json.load(sys.stdin))))
