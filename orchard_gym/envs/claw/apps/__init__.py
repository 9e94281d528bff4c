"""The built-in apps."""

from orchard_gym.envs.claw.app import App
from orchard_gym.envs.claw.apps.cabs import Cabs
from orchard_gym.envs.claw.apps.calendar import Calendar, EditableCalendar
from orchard_gym.envs.claw.apps.contacts import Contacts
from orchard_gym.envs.claw.apps.emails import Emails
from orchard_gym.envs.claw.apps.files import Files
from orchard_gym.envs.claw.apps.housing import City, RentAFlat
from orchard_gym.envs.claw.apps.messaging import Messaging
from orchard_gym.envs.claw.apps.office import Notes, Reminders, Todo
from orchard_gym.envs.claw.apps.shopping import Shopping
from orchard_gym.envs.claw.apps.system import Hidden, System, UserInterface

# By the `class_name` in a scenario file. A class is saved under its first name.
CLASSES: dict[str, type[App]] = {
    "AgentUserInterface": UserInterface,
    "SystemApp": System,
    "Contacts": Contacts,
    "ContactsApp": Contacts,
    "InternalContacts": Hidden,
    "EmailClientV2": Emails,
    "EmailClientApp": Emails,
    "Mail": Emails,
    "MessagingAppV2": Messaging,
    "Calendar": Calendar,
    "CalendarApp": Calendar,
    "CalendarV2": EditableCalendar,
    "RentAFlat": RentAFlat,
    "ApartmentListingApp": RentAFlat,
    "Shopping": Shopping,
    "ShoppingApp": Shopping,
    "CabApp": Cabs,
    "CityApp": City,
    "SandboxLocalFileSystem": Files,
    "VirtualFileSystem": Files,
    "Files": Files,
    "Reminders": Reminders,
    "Todo": Todo,
    "Notes": Notes,
}
