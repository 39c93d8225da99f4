"""The commands. Each has one file, which parses the flags, calls the API and prints the result."""
