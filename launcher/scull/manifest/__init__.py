"""The manifests that Scull stores: job.json and checkpoint.json. Nothing else reads their keys."""
