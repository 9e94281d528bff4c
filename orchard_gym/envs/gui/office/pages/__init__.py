"""The site's sections, one for each Claw app that it serves."""

from orchard_gym.envs.gui.office.pages.board import BOARD
from orchard_gym.envs.gui.office.pages.calendar import CALENDAR
from orchard_gym.envs.gui.office.pages.contacts import CONTACTS
from orchard_gym.envs.gui.office.pages.conversations import CHATS, MESSAGES
from orchard_gym.envs.gui.office.pages.home import HOME
from orchard_gym.envs.gui.office.pages.mail import MAIL
from orchard_gym.envs.gui.office.pages.notes import NOTES
from orchard_gym.envs.gui.office.pages.reminders import REMINDERS
from orchard_gym.envs.gui.office.pages.shop import SHOP

SECTIONS = (MAIL, CALENDAR, CONTACTS, MESSAGES, CHATS, BOARD, NOTES, REMINDERS, SHOP)

__all__ = ["HOME", "SECTIONS"]
