"""Scull on the corpus's models, and beside Paddle's rewriter, which starts no server."""

from __future__ import annotations

import json
from pathlib import Path

from measuring import JAR, SCULL, Run, fleet_python, median, row, run


def against_paddle(corpus: Path, scratch: Path) -> None:
    dnn, wide = corpus / "models" / "dnn", _thousand_slots(corpus, scratch / "wide")
    # In turns, so that a change in the machine's speed reaches both.
    pairs = [(_paddle(corpus, dnn, scratch), _scull(dnn, scratch)) for _ in range(9)]
    paddle, scull = (median(list(side)).seconds for side in zip(*pairs))
    _faster("cold, dnn", scull, paddle, 3)

    before = [_scull(wide, scratch) for _ in range(4)]
    theirs = _paddle(corpus, wide, scratch)
    ours = median(before + [_scull(wide, scratch) for _ in range(5)])
    _faster("cold, 1,000 slots", ours.seconds, theirs.seconds, 40)

    warm = _jmh(wide, scratch)
    _faster("warm, 1,000 slots", warm["scull"], json.loads(theirs.output)["rewrite"]["wall"], 300)
    ratio = warm["scull"] / warm["protobuf"]
    figures = f"{warm['scull']:.3f} s, protobuf {warm['protobuf']:.3f} s: {ratio:.1f} times"
    row("warm, against parse and write", figures, "at most 6", ratio <= 6)


def large_models(corpus: Path, scratch: Path) -> None:
    labelled = _thousand_slots(corpus, scratch / "labelled", "--device-guard")
    for what, model, flags, limit in (
        ("slot_dnn", corpus / "models" / "slot_dnn", (), 5),
        ("deepfefm", corpus / "models" / "deepfefm", (), 5),
        ("1,000 slots, --heter", labelled, ("--heter",), 3),
        ("1,000 slots, --runtime classic", labelled, ("--runtime", "classic"), 3),
    ):
        seconds = median([_scull(model, scratch, *flags) for _ in range(5)]).seconds
        row(what, f"{seconds:.2f} s", f"under {limit} s", seconds < limit)


def _faster(what: str, scull: float, paddle: float, target: int) -> None:
    figures = f"{scull:.3f} s, Paddle {paddle:.2f} s: {paddle / scull:.1f} times"
    row(what, figures, f"at least {target}", paddle / scull >= target)


def _thousand_slots(corpus: Path, folder: Path, *flags: str) -> Path:
    run(fleet_python(), corpus / "tools" / "make_ctr.py", folder, "--slots", 1000, *flags)
    return folder


def _scull(model: Path, scratch: Path, *flags: str) -> Run:
    return run(SCULL, "transpile", model, "-o", scratch / "job", "--trainers", 2, *flags)


def _paddle(corpus: Path, model: Path, scratch: Path) -> Run:
    loss = json.loads((model / "model.json").read_text())["loss"]
    programs = (model / "main.pb", model / "startup.pb")
    tool = corpus / "tools" / "upstream_rewrite.py"
    return run(fleet_python(), tool, *programs, loss, "async", scratch / "paddle")


def _jmh(model: Path, scratch: Path) -> dict[str, float]:
    """Seconds for each operation, by benchmark."""
    results = scratch / "jmh.json"
    run(
        *("java", "-cp", JAR, "org.openjdk.jmh.Main", "-foe", "true", "-rf", "json"),
        *("-rff", results, "-p", f"model={model}", "-p", f"job={scratch / 'job'}"),
    )
    return {
        each["benchmark"].rpartition(".")[2]: each["primaryMetric"]["score"]
        for each in json.loads(results.read_text())
    }
