"""`scull submit`: what runs a job under Slurm or on Kubernetes."""
