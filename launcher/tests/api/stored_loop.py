"""Each role of a stored job, which trains on the files that it is given."""

import sys

import scull

job, *files = sys.argv[1:]
with scull.Job(job).role() as role:
    if role.is_trainer:
        before = role.evaluate(files[0]).loss
        for _ in range(3):
            role.train(files, batch_size=4)
        print("LOSSES", before, role.evaluate(files[0]).loss)
    else:
        role.serve()
