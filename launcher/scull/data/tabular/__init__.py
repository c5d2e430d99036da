"""CSV, TSV and Parquet as data.

Trainers never load Arrow: `reader.py` has a process of its own read and encode for them. So the
work runs beside theirs, and suits the classic runtime's Python too. `scull.Predictor` runs the
same encoders in its own process.
"""
