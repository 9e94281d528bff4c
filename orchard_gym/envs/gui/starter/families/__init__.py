"""Every family, by name."""

from orchard_gym.envs.gui.starter.families import (
    charts,
    clicks,
    dates,
    dialogs,
    dragging,
    embedded,
    finding,
    forms,
    menus,
    sliders,
    tables,
)
from orchard_gym.envs.gui.starter.family import Family

FAMILIES = {
    member.name: member
    for module in (charts, clicks, dates, dialogs, dragging, embedded, finding, forms, menus, sliders, tables)
    for member in vars(module).values()
    if isinstance(member, Family)
}
