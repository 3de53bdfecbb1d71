"""Accuracy on every manifest with the learned channel."""

from benchmarks.common import DRAWING_MANIFESTS, LEARNED_MODEL, PHOTO_MANIFESTS, arguments, table
from retrieval import evaluate


def main() -> None:
    bench = arguments(__doc__)

    def row(name: str) -> list[object]:
        figures = evaluate(bench.data / f"{name}.json", bench.work / "learned", model=LEARNED_MODEL)
        return [name, figures["mAP"], figures["top1"], figures["found"] or ""]

    table(["Manifest", "mAP", "Top-1", "Found"], map(row, PHOTO_MANIFESTS + DRAWING_MANIFESTS))


if __name__ == "__main__":
    main()
