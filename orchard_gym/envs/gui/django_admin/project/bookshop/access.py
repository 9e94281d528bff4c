# mypy: allow-subclassing-any
"""Logging in, and passwords."""

from collections.abc import Callable

from django.contrib import auth
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.http import HttpRequest, HttpResponse

IS_FIRST = "bookshop.is_first"  # in the WSGI environment, where no header can put it
View = Callable[[HttpRequest], HttpResponse]


class RepeatableHasher(PBKDF2PasswordHasher):
    """A user's page shows the start of the salt and of the hash."""

    iterations = 1

    def salt(self) -> str:
        return "k3VqTz8LmW1xRb6NcY4hPd"


def log_in_at_first(view: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        if request.META[IS_FIRST]:
            auth.login(request, auth.get_user_model().objects.get(is_superuser=True))
        return view(request)

    return middleware
