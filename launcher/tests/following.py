"""Has a Predictor follow exports of changes, beside a fresh one of each whole export."""

import json
import sys
import threading

import scull


def follow(base, days, rows):
    """Each day is the prefix of its changes, that of its whole export, and its rows."""
    predictor, report = scull.Predictor(base), []

    def scores(of, rows):
        (found,) = of.predict(rows).values()
        return found.ravel().tolist()

    def refusal(call, prefix):
        try:
            call(prefix)
        except scull.ScullError as error:
            return error.code

    for number, (changes, whole, own_rows) in enumerate(days):
        skipping = [refusal(predictor.update, later) for later, *_ in days[number + 1 :]]
        seen, is_done = [scores(predictor, rows)], threading.Event()

        def ask(seen=seen, is_done=is_done):
            while not is_done.is_set():
                seen.append(scores(predictor, rows))

        asking = threading.Thread(target=ask)
        asking.start()
        try:
            predictor.update(changes)
        finally:
            is_done.set()
            asking.join()
        report.append(
            {
                "refusals": [
                    *skipping,
                    refusal(predictor.update, changes),
                    refusal(scull.Predictor, changes),
                ],
                "seen": [*seen, scores(predictor, rows)],
                "followed": scores(predictor, own_rows),
                "fresh": scores(scull.Predictor(whole), own_rows),
            }
        )
    predictor.update(base)
    assert scores(predictor, rows) == report[0]["seen"][0]
    return report


if __name__ == "__main__":
    print(json.dumps(follow(*json.loads(sys.argv[1]))))
