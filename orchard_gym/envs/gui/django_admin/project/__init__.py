"""The Django project. Only the worker imports it, as `bookshop`, and so without this library."""
