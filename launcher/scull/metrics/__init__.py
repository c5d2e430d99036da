"""The arithmetic of evaluation. It knows no runtime, and loads on Python 3.7."""
