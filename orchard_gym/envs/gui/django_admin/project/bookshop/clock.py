"""Django's clock, which shows the time of the episode that is being served."""

import datetime

from django.utils import timezone

seconds = 0.0


def install() -> None:
    """Before the models are loaded, since their defaults keep the function that they find."""
    timezone.now = lambda: datetime.datetime.fromtimestamp(seconds, datetime.UTC)
