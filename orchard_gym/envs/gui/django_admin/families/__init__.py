"""The families, by name."""

from orchard_gym.envs.gui.django_admin.families import books, customers, orders, questions, staff
from orchard_gym.envs.gui.django_admin.family import Family

FAMILIES = {
    found.name: found
    for module in (books, customers, orders, questions, staff)
    for found in vars(module).values()
    if isinstance(found, Family)
}
