"""The SVM duals and their solvers. Nothing here knows of bags."""
