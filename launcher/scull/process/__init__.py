"""The processes of a job on one machine: their namespaces, their start and their end."""
