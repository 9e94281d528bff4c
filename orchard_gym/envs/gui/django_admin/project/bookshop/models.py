# mypy: allow-subclassing-any

from django.db import models


def _one_of(*values: str, **options: str) -> models.CharField:
    return models.CharField(max_length=20, choices={value: value.capitalize() for value in values}, **options)


class Publisher(models.Model):
    name = models.CharField(max_length=100, unique=True)
    city = models.CharField(max_length=100)

    class Meta:
        ordering = ("name",)

    def __str__(self) -> str:
        return str(self.name)


class Author(models.Model):
    name = models.CharField(max_length=100)
    born = models.PositiveSmallIntegerField("year of birth")
    country = models.CharField(max_length=100)

    class Meta:
        ordering = ("name", "born", "id")

    def __str__(self) -> str:
        return f"{self.name} (b. {self.born})"


class Book(models.Model):
    title = models.CharField(max_length=100)
    format = _one_of("hardback", "paperback", "audiobook")
    author = models.ForeignKey(Author, models.PROTECT)
    publisher = models.ForeignKey(Publisher, models.PROTECT)
    code = models.CharField(max_length=20, unique=True)
    price = models.DecimalField(max_digits=6, decimal_places=2)
    stock = models.PositiveSmallIntegerField()

    class Meta:
        ordering = ("title", "code")

    def __str__(self) -> str:
        return f"{self.title} ({self.format})"


class Customer(models.Model):
    name = models.CharField(max_length=100)
    email = models.EmailField(unique=True)
    city = models.CharField(max_length=100)
    phone = models.CharField(max_length=30, blank=True)
    newsletter = models.BooleanField("gets the newsletter", default=False)

    class Meta:
        ordering = ("name", "email")

    def __str__(self) -> str:
        return f"{self.name} ({self.city})"


class Order(models.Model):
    number = models.CharField(max_length=20, unique=True)
    customer = models.ForeignKey(Customer, models.CASCADE)
    status = _one_of("pending", "paid", "shipped", "cancelled", default="pending")
    shipping = _one_of("post", "courier", "freight")
    placed = models.DateField("placed on")
    delivery = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ("-placed", "number")

    def __str__(self) -> str:
        return str(self.number)


class OrderLine(models.Model):
    order = models.ForeignKey(Order, models.CASCADE)
    book = models.ForeignKey(Book, models.PROTECT)
    quantity = models.PositiveSmallIntegerField(default=1)

    class Meta:
        ordering = ("id",)
        unique_together = ("order", "book")

    def __str__(self) -> str:
        return f"{self.quantity} × {self.book}"
