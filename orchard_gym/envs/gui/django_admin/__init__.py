"""The `django-admin` taskset: the Django admin of a bookshop, scored on its database."""
