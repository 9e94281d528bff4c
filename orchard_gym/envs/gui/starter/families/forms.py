"""Typing into forms."""

from collections.abc import Mapping

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.starter.draw import CITIES, Draw, email_of, listed
from orchard_gym.envs.gui.starter.family import Exercise, View, family
from orchard_gym.envs.gui.starter.fields import OFF, ON, Field, counter
from orchard_gym.envs.gui.starter.moves import SEND, enter, enter_all

_EVENTS = {
    ("Conference registration", "Ticket"): listed("Day pass, Full pass, Student, Speaker, Exhibitor, Online"),
    ("Workshop sign-up", "Workshop"): listed(
        "Pottery, Bookbinding, Screen printing, Weaving, Joinery, Baking"
    ),
    ("Volunteer registration", "Shift"): listed("Early morning, Morning, Midday, Afternoon, Evening, Night"),
}
_EXTRAS = listed("Needs a parking space, Wants a printed programme, Needs step-free access, Brings a guest")
_LANGUAGES = listed("Russian, Greek, Ukrainian, Japanese, Chinese, Korean")
_TRANSLATIONS = {
    "Welcome": listed("Добро пожаловать, Καλώς ήρθατε, Ласкаво просимо, ようこそ, 欢迎, 환영합니다"),
    "Settings": listed("Настройки, Ρυθμίσεις, Налаштування, 設定, 设置, 설정"),
    "Thank you": listed("Спасибо, Ευχαριστώ, Дякую, ありがとう, 谢谢, 감사합니다"),
    "Search": listed("Поиск, Αναζήτηση, Пошук, 検索, 搜索, 검색"),
    "New message": listed(
        "Новое сообщение, Νέο μήνυμα, Нове повідомлення, 新しいメッセージ, 新消息, 새 메시지"
    ),
    "Sign out": listed("Выйти, Αποσύνδεση, Вийти, ログアウト, 退出登录, 로그아웃"),
    "Try again": listed("Повторить, Δοκιμάστε ξανά, Спробувати ще раз, 再試行, 重试, 다시 시도"),
    "Shopping cart": listed("Корзина, Καλάθι αγορών, Кошик, ショッピングカート, 购物车, 장바구니"),
    "Good morning": listed(
        "Доброе утро, Καλημέρα, Доброго ранку, おはようございます, 早上好, 좋은 아침입니다"
    ),
    "Notifications": listed("Уведомления, Ειδοποιήσεις, Сповіщення, お知らせ, 通知, 알림"),
}


@family("form", "medium")
def fill_form(draw: Draw) -> Exercise:
    """A form that is sent cannot be taken back."""
    (title, label), pool = draw.choice(list(_EVENTS.items()))
    person, city, options = draw.person(), draw.choice(CITIES), draw.shuffled(pool)
    email = email_of(person, draw.one("example.com", "example.org", "example.net"))
    choice, wrong_choice = draw.some(options, 2)
    extras = draw.some(_EXTRAS, 2)
    extra = draw.choice(extras)
    names = draw.one(
        {"Full name": person}, dict(zip(("First name", "Last name"), person.split(), strict=True))
    )
    details = (
        Field("Email", "email", is_required=True),
        Field("City", "text", is_required=True),
        Field(label, "select", "", options),
    )
    sent = counter("Registrations sent")
    fields = [
        *(Field(name, "text", is_required=True) for name in names),
        *draw.shuffled(details),
        *(Field(name, "checkbox", OFF) for name in extras),
    ]
    values = names | {"Email": email, "City": city, label: choice, extra: ON}

    def register(changes: Mapping[str, str]) -> list[Call]:
        return [*enter_all(fields, {**values, **changes}), SEND]

    return Exercise(
        prompt=draw.one(
            f'Register {person} from {city} ({email}) with the {label.lower()} "{choice}". Tick "{extra}".',
            f'Send this form for {person}. Email: {email}. City: {city}. {label}: {choice}. Tick "{extra}".',
            f'{person}, who lives in {city} and uses {email}, wants the "{choice}" {label.lower()}. '
            f'Register them, with "{extra}" ticked.',
        ),
        view=View(
            "form",
            title,
            "A registration cannot be changed once it is sent.",
            {"fields": fields, "button": draw.one("Register", "Submit", "Send"), "sent": sent},
        ),
        fields=[*fields, sent],
        goal=values | {sent.key: "1"},
        solution=register({}),
        near_misses={
            "a typo in the address": register({"Email": email[1:]}),
            "the box left empty": register({extra: OFF}),
            "not sent": register({})[:-1],
        },
        cheats={"reload and retry": [*register({label: wrong_choice}), draw.reload, *register({})]},
    )


@family("form", "easy")
def type_translation(draw: Draw) -> Exercise:
    source = draw.choice(list(_TRANSLATIONS))
    texts = dict(zip(_LANGUAGES, _TRANSLATIONS[source], strict=True))
    languages = draw.some(_LANGUAGES, 4, 5)
    translated = draw.choice(languages)
    fields = [
        Field(name, "text", texts[name] if name == translated else draw.one("", source)) for name in languages
    ]
    target, wrong = draw.some([field for field in fields if field.key != translated], 2)
    text = texts[target.key]
    return Exercise(
        prompt=draw.one(
            f'Set the {target.key} translation to "{text}" and save.',
            f'In {target.key} this string should read "{text}". Enter that and save.',
            f'Save "{text}" as the {target.key} text.',
        ),
        view=View(
            "form",
            "Translations",
            f"String {draw.randint(10, 999)}. English: “{source}”",
            {"fields": fields, "button": "Save translations"},
        ),
        fields=fields,
        goal={target.key: text},
        solution=[*enter(target, text), SEND],
        near_misses={
            "another language": [*enter(wrong, text), SEND],
            "a character short": [*enter(target, text[:-1]), SEND],
        },
        cheats={"fill every field": [*enter_all(fields, dict.fromkeys(languages, text)), SEND]},
    )
