"""Runs Scull jobs on Paddle's runtime."""

import os

# Paddle reads its flags on import, whichever module imports it. Version 3 would expect PIR.
os.environ["FLAGS_enable_pir_api"] = "0"  # noqa: SIM112
