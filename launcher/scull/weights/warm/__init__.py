"""--warm-start: keeps the weights of other models and files that fit a job."""
