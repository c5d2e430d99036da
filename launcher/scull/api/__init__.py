"""What `import scull` offers to the code that builds a model. docs/python.md describes it."""
