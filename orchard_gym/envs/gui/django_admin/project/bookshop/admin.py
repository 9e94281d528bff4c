# mypy: allow-subclassing-any

from collections.abc import Callable

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from . import models


class Paged(admin.ModelAdmin):
    list_per_page = 20


class PublisherAdmin(Paged):
    list_display = ("name", "city")


class AuthorAdmin(Paged):
    list_display = ("name", "born", "country")
    search_fields = ("name",)


class BookAdmin(Paged):
    list_display = ("title", "format", "author", "price", "stock")
    list_editable = ("stock",)
    list_filter = ("format", "publisher")
    search_fields = ("title", "author__name", "code")
    autocomplete_fields = ("author",)


class CustomerAdmin(Paged):
    list_display = ("name", "email", "city", "phone")
    list_filter = ("newsletter", "city")
    search_fields = ("name", "email")


class OrderLines(admin.TabularInline):
    model = models.OrderLine
    autocomplete_fields = ("book",)
    extra = 0


def _marking(status: str) -> Callable[..., None]:
    def mark(page: admin.ModelAdmin, request: HttpRequest, orders: QuerySet) -> None:
        page.message_user(request, f"Orders marked as {status}: {orders.update(status=status)}.")

    mark.__name__ = f"mark_{status}"
    admin.action(mark, description=f"Mark selected orders as {status}", permissions=["change"])
    return mark


class OrderAdmin(Paged):
    list_display = ("number", "customer", "status", "shipping", "placed")
    list_filter = ("status", "shipping", "placed")
    search_fields = ("number", "customer__name", "customer__email")
    autocomplete_fields = ("customer",)
    inlines = (OrderLines,)
    actions = tuple(map(_marking, ("pending", "paid", "shipped", "cancelled")))


admin.site.site_url = None
admin.site.register(models.Publisher, PublisherAdmin)
admin.site.register(models.Author, AuthorAdmin)
admin.site.register(models.Book, BookAdmin)
admin.site.register(models.Customer, CustomerAdmin)
admin.site.register(models.Order, OrderAdmin)
