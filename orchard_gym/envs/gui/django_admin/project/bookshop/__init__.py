"""A bookshop, which has no pages but those of the admin."""
