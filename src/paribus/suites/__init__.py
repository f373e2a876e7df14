"""The built-in suites. They are found through entry points, like any other."""
