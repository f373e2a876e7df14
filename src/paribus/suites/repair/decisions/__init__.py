"""The built-in tasks whose fixes hinge on a decision of the project, and their host."""
