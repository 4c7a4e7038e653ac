"""Precision and recall of the built-in detectors, and of Presidio's, on the model-labelled test set."""

from checks.presidio.offline import pattern_search
from tests.core.text import corpus


def main() -> None:
    samples, records = corpus.written() + corpus.made(300), corpus.log_records(1000)
    for name, find in (("built in", corpus.found_in), ("Presidio", pattern_search())):
        found = {text: find(text) for text, _ in samples}
        print(
            f"{name}: {sum(bool(find(record)) for record in records)} of {len(records):,} log records flagged"
        )
        for kind in sorted({kind for spans in found.values() for kind, _, _ in spans}):
            precision, recall = corpus.scores(samples, kind, found.get)
            values = sum(label[0] == kind for _, labels in samples for label in labels)
            print(f"  {kind:<8}{values:>5} values, precision {precision:.3f}, recall {recall:.3f}")


if __name__ == "__main__":
    main()
