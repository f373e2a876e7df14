"""Systems under test: naming them, telling when they changed, and calling them."""
