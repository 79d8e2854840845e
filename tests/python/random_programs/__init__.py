"""Random programs over every operator, compared across NumPy, the interpreter and each target."""
