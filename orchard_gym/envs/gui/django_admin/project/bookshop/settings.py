"""Those of a new project, but for what would keep an episode from repeating."""

SECRET_KEY = "this site has no port and holds only invented data"
DEBUG = False
ALLOWED_HOSTS = [".test"]
ROOT_URLCONF = "bookshop.urls"
STATIC_URL = "/static/"
TIME_ZONE = "UTC"  # the browser's, or date fields would carry a note
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": ":memory:",
        "CONN_MAX_AGE": None,
        "OPTIONS": {"init_command": "PRAGMA temp_store = MEMORY"},
    }
}
MIGRATION_MODULES = dict.fromkeys(["admin", "auth", "contenttypes", "sessions"])  # straight from the models
INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "bookshop",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "bookshop.access.log_in_at_first",
    "django.contrib.messages.middleware.MessageMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

# The browser expires cookies by the real clock, so none has a date.
SESSION_EXPIRE_AT_BROWSER_CLOSE = True
CSRF_COOKIE_AGE = None

PASSWORD_HASHERS = ["bookshop.access.RepeatableHasher"]
# Not the one for similarity to the name, which would refuse some of the passwords that tasks ask for.
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword")
]
