"""What each tool does, as the agent sees it."""

import pytest

import orchard_gym as og
from tests.envs.claw.phone import BO, CY, ME, START, Phone, event, phone, scenario, write  # noqa: F401

# ruff: noqa: F811


def column(records, field):
    return [record[field] for record in records]


def phone_with(tmp_path, tool, /, level="medium", **arguments):
    """One world event happens a minute in."""
    file = scenario(event("news", "ENV", tool, ["ask"], 60.0, **arguments))
    return Phone(write(tmp_path / "phone.json", file), notifications=level)


def test_the_conversation_with_the_user(phone):
    assert phone("AgentUserInterface__get_last_message_from_user")["content"] == "Say hello."
    assert phone("AgentUserInterface__get_last_message_from_agent") == "There is none."
    assert column(phone("AgentUserInterface__get_last_unread_messages"), "content") == ["Say hello."]
    assert phone("AgentUserInterface__get_last_unread_messages") == []
    assert phone("AgentUserInterface__report_progress", content="Soon") == "Sent."
    assert column(phone("AgentUserInterface__get_all_messages"), "sender") == ["User"]
    assert phone.env.step("Hello")[1:3] == (1.0, True)


def test_calls_and_waits_take_time(phone):
    now = {
        "current_timestamp": START,
        "current_datetime": "2025-03-04 09:00:00",
        "current_weekday": "Tuesday",
    }
    assert phone("SystemApp__get_current_time") == now
    assert phone("SystemApp__wait_for_notification", timeout=59) == "Waited 59 s. It is 2025-03-04 09:01:00."
    phone.refuses("greater than or equal to 0", "SystemApp__wait_for_notification", timeout=-1)


def test_contacts_are_paged_and_searched(phone):
    first, second = phone("Contacts__get_contacts"), phone("Contacts__get_contacts", offset=2)
    assert (column(first["contacts"], "contact_id"), first["range"], first["total"]) == (
        ["ada", "bo"],
        [0, 2],
        3,
    )
    assert (column(second["contacts"], "contact_id"), second["range"]) == (["cy"], [2, 3])
    assert phone("Contacts__get_contacts", offset=9)["contacts"] == []
    assert phone("Contacts__get_current_user_details")["email"] == ME
    found = {"BERG": ["bo", "cy"], "berg bo": ["bo"], "70 222": ["bo"], "cy@": ["cy"], "Baker": []}
    for query, ids in found.items():
        assert column(phone("Contacts__search_contacts", query=query), "contact_id") == ids


def test_a_contact_is_added_edited_and_deleted(phone):
    key = phone("Contacts__add_new_contact", first_name="Di", last_name="Moss", gender="female", age=40)
    phone("Contacts__edit_contact", contact_id=key, updates={"job": "Vet", "age": "41"})
    contact = phone("Contacts__get_contact", contact_id=key)
    assert [contact[name] for name in ("gender", "age", "job", "status")] == ["Female", 41, "Vet", "Unknown"]
    phone("Contacts__delete_contact", contact_id=key)
    phone.refuses("no contact with the id", "Contacts__get_contact", contact_id=key)


def test_emails_are_paged_searched_and_marked_as_read(phone):
    listed = phone("Emails__list_emails", offset=1, limit=1)
    assert (column(listed["emails"], "email_id"), listed["range"], listed["total"]) == (["e2"], [1, 2], 3)
    assert column(phone("Emails__search_emails", query="budget"), "email_id") == ["e1", "e2"]
    assert column(phone("Emails__search_emails", query="cy@", folder_name="sent"), "email_id") == ["s1"]
    opened = phone("Emails__get_email_by_id", email_id="e1")
    assert (opened["timestamp"], opened["attachments"]) == ("2025-03-04 08:00:00", ["sums.txt"])
    assert phone("Emails__get_email_by_index", idx=2)["subject"] == "Keys"
    assert column(phone("Emails__list_emails")["emails"], "is_read") == [True, False, True]


def test_emails_are_sent_answered_and_forwarded(phone):
    phone(
        "Emails__send_email",
        recipients=[BO],
        subject="Plan",
        cc=[CY],
        attachment_paths=["Documents/plan.txt"],
    )
    phone("Emails__reply_to_email", email_id="e2", content="Yes")
    phone("Emails__reply_to_email", email_id="s1", folder_name="SENT", content="Also")
    phone("Emails__forward_email", email_id="e1", recipients=[CY])
    sent = phone("Emails__list_emails", folder_name="SENT", limit=4)["emails"]
    assert [(e["subject"], e["recipients"], e["cc"], e["attachments"], e["parent_id"]) for e in sent] == [
        ("FWD: Budget", [CY], [], ["sums.txt"], "e1"),
        ("Re: Re: Keys", [CY], [], [], "s1"),
        ("Re: Picnic", [CY], [], [], "e2"),
        ("Plan", [BO], [CY], ["plan.txt"], None),
    ]


def test_emails_move_between_folders(phone):
    phone("Emails__delete_email", email_id="e3")
    phone("Emails__move_email", email_id="e1", dest_folder_name="trash")
    assert column(phone("Emails__list_emails", folder_name="TRASH")["emails"], "email_id") == ["e1", "e3"]
    assert column(phone("Emails__list_emails")["emails"], "email_id") == ["e2"]
    phone.refuses("is in TRASH, not in INBOX", "Emails__get_email_by_id", email_id="e1")


def test_attachments_keep_their_content(phone):
    assert phone("Emails__download_attachments", email_id="e1") == ["/Downloads/sums.txt"]
    assert phone("Emails__download_attachments", email_id="e2") == []
    phone("Chats__send_message", user_id="u2", attachment_path="/Downloads/sums.txt")
    [message] = phone("Chats__read_conversation", conversation_id="pair", limit=1)["messages"]
    assert message["attachment_name"] == "sums.txt" and "attachment" not in message
    where = {"conversation_id": "pair", "message_id": message["message_id"], "download_path": "Documents"}
    assert phone("Files__cat", path=phone("Chats__download_attachment", **where)) == "1+1"


def test_a_download_that_fails_half_way_saves_nothing(tmp_path):
    file = scenario()
    file["apps"][3]["app_state"]["folders"]["INBOX"]["emails"][0]["attachments"]["torn.txt"] = "abcde"
    phone = Phone(write(tmp_path / "phone.json", file))
    phone.refuses("torn.txt is damaged", "Emails__download_attachments", email_id="e1")


def test_without_the_files_app_there_are_no_attachments(tmp_path):
    phone = Phone(write(tmp_path / "phone.json", scenario(without=["Files"])))
    phone.refuses("no Files app", "Emails__download_attachments", email_id="e1")
    phone.refuses("There is no tool", "Files__ls")


def test_people_are_looked_up(phone):
    assert phone("Messages__get_user_id", user_name="Bo Berg") == "+4670222"
    assert phone("Chats__get_user_name_from_id", user_id="u3") == "Cy Berger"
    assert phone("Chats__lookup_user_id", user_name="berg") == {"Bo Berg": "u2", "Cy Berger": "u3"}
    assert phone("Chats__lookup_user_id", user_name="Dee Moss") == {"Di Moss": "u4"}
    assert phone("Chats__get_existing_conversation_ids", user_ids=["u3", "u2"]) == ["group"]


def test_conversations_are_paged_and_searched(phone):
    recent = phone("Chats__list_recent_conversations")["conversations"]
    assert [(c["conversation_id"], len(c["messages"]), c["total"]) for c in recent] == [
        ("group", 1, 1),
        ("pair", 10, 12),
    ]
    theirs = phone("Chats__list_conversations_by_participant", user_id="u3")["conversations"]
    assert column(theirs, "title") == ["Hikers"]
    older = phone("Chats__read_conversation", conversation_id="pair", offset=10)
    assert column(older["messages"], "content") == ["Day 1", "Day 0"]
    assert phone("Chats__search", query="DAY 3") == ["pair"]
    assert phone("Chats__search", query="day 3", min_date="2025-03-01 00:00:00") == []
    assert phone("Chats__regex_search", query=r"ROUTE \d+$") == ["group"]


def test_a_period_that_ends_on_a_date_covers_that_day(phone):
    day = phone(
        "Chats__read_conversation", conversation_id="pair", min_date="2025-03-03", max_date="2025-03-03"
    )
    assert column(day["messages"], "content") == ["Day 11"]
    for start, end, ids in [
        ("2025-03-04", "2025-03-04", ["standup", "review"]),
        ("2025-03-04 11:00:00", "2025-03-05 10:00:00", ["review"]),  # touching is not overlapping
        ("0001-01-01 00:00:00", "9999-12-31 23:59:59", ["standup", "review", "gym"]),
    ]:
        found = phone("Calendar__get_calendar_events_from_to", start_datetime=start, end_datetime=end)
        assert column(found["events"], "event_id") == ids


def test_a_message_finds_its_conversation(phone):
    assert phone("Messages__send_message", user_id="+46 70-222", content="Hi") == "pair"
    new = phone("Messages__send_message", user_id="+1 555 0100", content="Hi")
    assert phone("Messages__send_message", user_id="+15550100", content="Again") == new
    assert column(phone("Messages__list_recent_conversations")["conversations"], "total") == [2, 13, 1]
    assert phone("Chats__read_conversation", conversation_id="pair")["total"] == 12


def test_a_group_is_named_after_its_people_until_it_gets_a_title(phone):
    group = {"conversation_id": phone("Chats__create_group_conversation", user_ids=["u4", "u2"])}
    phone("Chats__add_participant_to_conversation", **group, user_id="u3")
    assert phone("Chats__read_conversation", **group)["title"] == "Bo Berg, Cy Berger, Di Moss"
    phone("Chats__change_conversation_title", **group, title="Band")
    phone("Chats__remove_participant_from_conversation", **group, user_id="u2")
    phone("Chats__send_message_to_group_conversation", **group, content="Hi")
    shown = phone("Chats__read_conversation", **group)
    assert (shown["title"], list(shown["participants"])) == ("Band", ["u1", "u4", "u3"])
    assert column(shown["messages"], "sender") == ["Ada Lind"]


def test_the_calendar_is_searched(phone):
    assert column(phone("Calendar__read_today_calendar_events")["events"], "event_id") == [
        "standup",
        "review",
    ]
    assert phone("Calendar__get_all_tags") == ["Health", "Work"]
    assert column(phone("Calendar__get_calendar_events_by_tag", tag="work"), "title") == [
        "Stand-up",
        "Review",
    ]
    for query, ids in {"REVIEW": ["standup", "review"], "bo b": ["review"], "room 4": ["review"]}.items():
        assert column(phone("Calendar__search_events", query=query), "event_id") == ids


def test_an_event_is_added_moved_and_deleted(phone):
    key = phone(
        "Calendar__add_calendar_event", title="Tea", start_datetime="2025-03-07T16:00+01:00", tag="Fun"
    )
    phone(
        "Calendar__edit_calendar_event", event_id=key, start_datetime="2025-03-08 23:30:00", location="Park"
    )
    shown = phone("Calendar__get_calendar_event", event_id=key)
    fields = [shown[name] for name in ("end_datetime", "weekday", "tag", "location")]
    assert fields == ["2025-03-09 00:30:00", "Saturday", "Fun", "Park"]
    phone("Calendar__delete_calendar_event", event_id=key)
    phone.refuses("no event with the id", "Calendar__delete_calendar_event", event_id=key)


@pytest.mark.parametrize(
    ("conditions", "ids"),
    [
        ({}, ["studio", "loft", "villa"]),
        ({"name": "river", "max_price": 1200}, ["loft"]),
        ({"location": "old", "min_price": 601}, ["loft"]),
        ({"number_of_bedrooms": 0}, ["studio"]),
        ({"amenities": ["gym", "lift"]}, ["loft"]),
        ({"square_footage": 800, "pet_policy": "no pets"}, ["villa"]),
        ({"zip_code": "111", "saved_only": True}, ["loft"]),
        ({"number_of_bathrooms": 2}, []),
    ],
)
def test_flats_are_searched(phone, conditions, ids):
    assert column(phone("RentAFlat__search_apartments", **conditions), "apartment_id") == ids


def test_flats_are_saved(phone):
    for _ in range(2):
        phone("RentAFlat__save_apartment", apartment_id="villa")
    phone("RentAFlat__remove_saved_apartment", apartment_id="loft")
    assert column(phone("RentAFlat__list_saved_apartments"), "apartment_id") == ["villa"]
    assert column(phone("RentAFlat__list_all_apartments"), "saved") == [False, False, True]
    assert phone("RentAFlat__get_apartment_details", apartment_id="villa")["price"] == 3000


def test_the_city_limits_calls_for_half_an_hour(phone):
    assert phone("City__get_api_call_limit") == "2"
    for _ in range(2):
        assert phone("City__get_crime_rate", zip_code="111") == {"violent_crime": 1.5, "property_crime": 7}
    phone.refuses("Try again in 1799 s", "City__get_crime_rate", zip_code="111")
    phone("SystemApp__wait_for_notification", timeout=1796)
    assert phone("City__get_api_call_count") == "2"
    phone("City__get_crime_rate", zip_code="111")
    assert phone("City__get_api_call_count") == "1"


def test_the_shop_is_browsed(phone):
    listed = phone("Shopping__list_all_products", limit=1)
    assert (listed["products"], listed["total"]) == ([{"name": "Mug for tea", "product_id": "mug"}], 2)
    assert column(
        phone("Shopping__search_product", product_name="TEA", offset=1)["products"], "product_id"
    ) == ["mug"]
    assert list(phone("Shopping__get_product_details", product_id="mug")["variants"]) == ["red", "blue"]
    assert phone("Shopping__get_all_discount_codes") == {"MUG": ["red"], "ALL": ["red", "green"]}
    assert phone("Shopping__get_discount_code_info", discount_code="ALL") == {"red": 10, "green": 50}


def test_a_code_must_suit_the_whole_cart(phone):
    for item, quantity in (("red", 1), ("green", 2), ("red", 2)):
        phone("Shopping__add_to_cart", item_id=item, quantity=quantity)
    phone("Shopping__remove_from_cart", item_id="red")
    phone.refuses("holds only 2", "Shopping__remove_from_cart", item_id="red", quantity=3)
    phone.refuses("not valid for item green", "Shopping__checkout", discount_code="MUG")
    assert [(x["name"], x["quantity"]) for x in phone("Shopping__list_cart")] == [
        ("Mug for tea", 2),
        ("Tea", 2),
    ]
    key = phone("Shopping__checkout", discount_code="ALL")
    assert phone("Shopping__get_order_details", order_id=key)["order_total"] == 18 + 4
    assert phone("Shopping__list_cart") == []
    phone("Shopping__cancel_order", order_id=key)
    assert column(phone("Shopping__list_orders"), "order_status") == ["shipped", "delivered", "cancelled"]


def test_an_item_can_sell_out_in_the_cart(tmp_path):
    phone = phone_with(tmp_path, "Shopping__update_item", item_id="red", new_availability=False)
    phone("Shopping__add_to_cart", item_id="red")
    phone("SystemApp__wait_for_notification", timeout=90)
    phone.refuses("out of stock", "Shopping__checkout")


def test_a_ride_costs_what_was_quoted(phone):
    route = {"start_location": "Home", "end_location": "Work"}
    default, van = phone("Cabs__list_rides", **route)
    assert (van["price"], van["seats"]) == (2 * default["price"], 6)
    assert phone("Cabs__get_quotation", **route, service_type="van")["price"] == van["price"]
    ride = phone("Cabs__order_ride", **route, service_type="Van", ride_time="2025-03-05 07:00:00")
    assert (ride["price"], ride["status"], ride["time_stamp"]) == (
        van["price"],
        "BOOKED",
        "2025-03-05 07:00:00",
    )
    assert phone("Cabs__get_current_ride_status") == ride
    phone.refuses("already booked", "Cabs__order_ride", **route, service_type="Van")
    phone("Cabs__user_cancel_ride")
    assert column(phone("Cabs__get_ride_history", offset=1)["rides"], "status") == ["CANCELLED"]
    assert (phone("Cabs__get_ride_history_length"), phone("Cabs__get_ride", idx=0)["ride_id"]) == ("2", "r1")


def test_files_are_read(phone):
    assert phone("Files__ls") == ["/Documents", "/Downloads"]
    assert phone("Files__ls", path="Documents/", detail=True)[1] == phone(
        "Files__info", path="Documents/plan.txt"
    )
    assert phone("Files__info", path="/Documents/Old/../plan.txt")["size"] == 13
    assert phone("Files__tree", path="Documents/Old") == "/Documents/Old/\n/Documents/Old/a.txt"
    assert (phone("Files__exists", path="../Downloads"), phone("Files__exists", path="/etc")) == (
        "true",
        "false",
    )
    assert phone("Files__cat", path="Documents/Old", recursive=True) == {"/Documents/Old/a.txt": "A"}
    assert phone("Files__display", path="Documents/Old/a.txt") == phone(
        "Files__open", path="Documents/Old/a.txt"
    )
    assert phone("Files__read_document", file_path="Documents/plan.txt", max_lines=1).startswith(
        "one\n[Showing 1 of 3 lines"
    )


def test_files_are_made_moved_and_removed(phone):
    phone("Files__mkdir", path="Box /2025")
    phone("Files__makedirs", path="Box/2025", exist_ok=True)
    phone("Files__mv", path1="Documents/Old", path2="Box/2025")
    phone("Files__mv", path1="Documents/plan.txt", path2="Box/list.txt")
    phone("Files__open", path="Box/new.txt", mode="w")
    phone("Files__rm", path="Documents", recursive=True)
    phone("Files__rm", path="Box/list.txt")
    paths = ["/Box/", "/Box/2025/", "/Box/2025/Old/", "/Box/2025/Old/a.txt", "/Box/new.txt", "/Downloads/"]
    assert phone("Files__tree").split("\n") == paths


def test_a_reminder_rings_once_unless_it_is_deleted(phone):
    phone("Reminders__add_reminder", title="Oven", due_datetime="2025-03-04 09:10:00")
    key = phone("Reminders__add_reminder", title="Bus", due_datetime="2025-03-04 09:05:00")
    assert column(phone("Reminders__list_reminders"), "title") == ["Bus", "Oven", "Pill"]
    phone("Reminders__delete_reminder", reminder_id=key)
    assert phone("SystemApp__wait_for_notification", timeout=3600).endswith("09:10:00.")
    assert phone("SystemApp__wait_for_notification", timeout=3600).startswith("Waited 3600 s")
    assert phone.news == ["[2025-03-04 09:10:00] Reminders: Oven is due"]


def test_cards(phone):
    key = phone("Todo__add_card", title="Varnish", due_date="2025-03-09", assignee="Cy Berger")
    assert column(phone("Todo__search_cards", query="berg"), "card_id") == ["k1", key]
    phone("Todo__update_card", card_id=key, status="done", due_date="", assignee="")
    phone("Todo__delete_card", card_id="k2")
    [card] = phone("Todo__list_cards", status="done")["cards"]
    assert (card["title"], card["due_date"], card["assignee"]) == ("Varnish", None, None)


def test_notes(phone):
    key = phone("Notes__create_note", title="Zoo", content="Seals")
    phone("Notes__update_note", note_id=key, content="Otters")
    assert column(phone("Notes__search_notes", query="otter"), "note_id") == ["n1", key]
    phone("Notes__delete_note", note_id="n1")
    assert phone("Notes__list_notes")["notes"] == [{"note_id": key, "title": "Zoo", "folder": None}]
    assert phone("Notes__get_note", note_id=key)["content"] == "Otters"


ROUTE = {"start_location": "Home", "end_location": "Work", "service_type": "Van"}


@pytest.mark.parametrize(
    ("tool", "arguments", "because"),
    [
        (
            "Contacts__add_new_contact",
            {"first_name": "bo ", "last_name": "BERG"},
            "already a contact, with the id bo",
        ),
        ("Contacts__add_new_contact", {"first_name": "", "last_name": " "}, "needs a name"),
        (
            "Contacts__edit_contact",
            {"contact_id": "bo", "updates": {"job": "Vet", "age": 0}},
            "from 1 to 100",
        ),
        ("Contacts__edit_contact", {"contact_id": "bo", "updates": {"is_user": True}}, "Use first_name, "),
        ("Contacts__edit_contact", {"contact_id": "bo", "updates": {"status": "Busy"}}, "Use Student, "),
        ("Emails__list_emails", {"folder_name": "Spam"}, "Use INBOX, SENT, DRAFT, TRASH"),
        ("Emails__get_email_by_index", {"idx": 3}, "the folder has 3"),
        (
            "Emails__send_email",
            {"recipients": [BO], "cc": ["Cy Berger"]},
            "'Cy Berger' is not an email address",
        ),
        ("Emails__send_email", {"recipients": [BO], "attachment_paths": ["Documents"]}, "is a folder"),
        ("Emails__forward_email", {"email_id": "e1"}, "at least one recipient"),
        ("Emails__download_attachments", {"email_id": "e1", "path_to_save": "Bin"}, "no folder /Bin"),
        ("Chats__get_user_id", {"user_name": "Bo"}, "Try Chats__lookup_user_id"),
        ("Chats__send_message", {"user_id": "+4670222"}, "nobody's id here"),
        ("Messages__send_message", {"user_id": "u2"}, "nobody's id here"),
        ("Chats__send_message", {"user_id": "u4", "attachment_path": "no.txt"}, "/no.txt does not exist"),
        ("Chats__send_message_to_group_conversation", {"conversation_id": "pair"}, "Use Chats__send_message"),
        ("Chats__create_group_conversation", {"user_ids": ["u2", "u2"]}, "at least two"),
        ("Chats__add_participant_to_conversation", {"conversation_id": "group", "user_id": "u2"}, "already"),
        (
            "Chats__remove_participant_from_conversation",
            {"conversation_id": "pair", "user_id": "u3"},
            "not in",
        ),
        ("Chats__list_recent_conversations", {"limit": 6}, "limit for conversations is 5"),
        ("Chats__download_attachment", {"conversation_id": "pair", "message_id": "m1"}, "with an attachment"),
        ("Chats__regex_search", {"query": "(?=a)"}, "not a supported regular expression"),
        ("Chats__search", {"query": "", "min_date": "2025-03-02", "max_date": "2025-03-01"}, "after the end"),
        ("Calendar__add_calendar_event", {"start_datetime": "tomorrow"}, "YYYY-MM-DD HH:MM:SS"),
        ("Calendar__add_calendar_event", {"end_datetime": "9000-01-01"}, "out of range"),
        ("Calendar__edit_calendar_event", {"event_id": "gym", "end_datetime": "2025-03-01"}, "after the end"),
        ("RentAFlat__remove_saved_apartment", {"apartment_id": "villa"}, "is not saved"),
        ("City__get_crime_rate", {"zip_code": "999"}, "no figures"),
        ("Shopping__add_to_cart", {"item_id": "mug"}, "Use the item_id of one of its variants"),
        ("Shopping__add_to_cart", {"item_id": "blue"}, "out of stock"),
        ("Shopping__add_to_cart", {"item_id": "red", "quantity": 0}, "greater than or equal to 1"),
        ("Shopping__checkout", {}, "cart is empty"),
        ("Shopping__cancel_order", {"order_id": "o2"}, "it is delivered"),
        ("Shopping__update_item", {"item_id": "red", "new_price": 0}, "There is no tool"),
        ("Cabs__order_ride", ROUTE | {"service_type": "Bus"}, "Use Default, Van"),
        ("Cabs__order_ride", ROUTE | {"end_location": "Coast"}, "at most 25 km, not 30"),
        ("Cabs__order_ride", ROUTE | {"end_location": " "}, "needs a start and an end"),
        ("Cabs__user_cancel_ride", {}, "No ride is booked"),
        ("Files__mkdir", {"path": "Documents"}, "already exists"),
        ("Files__mkdir", {"path": "a/b", "create_parents": False}, "/a does not exist"),
        ("Files__makedirs", {"path": "Documents/plan.txt/a"}, "/Documents/plan.txt already exists"),
        ("Files__mv", {"path1": "Documents", "path2": "Documents/Old"}, "into itself"),
        ("Files__mv", {"path1": "Documents/plan.txt", "path2": "Box/"}, "no folder /Box"),
        ("Files__rm", {"path": "Documents"}, "recursive=true"),
        ("Files__open", {"path": "Documents/plan.txt", "mode": "x"}, "already exists"),
        ("Reminders__add_reminder", {"title": "Late", "due_datetime": "2025-03-04 08:00:00"}, "is past"),
        ("Todo__add_card", {"title": "x", "status": "later"}, "'todo', 'doing' or 'done'"),
        ("Notes__update_note", {"note_id": "n2", "title": "x"}, "no note with the id 'n2'"),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(phone, tool, arguments, because):
    phone.refuses(because, tool, **arguments)
    assert phone.env.step("Hello")[1] == 1.0


@pytest.mark.parametrize(
    ("tool", "arguments", "lowest", "notice"),
    [
        ("Emails__send_email_to_user_only", {"sender": BO}, "medium", f"Emails: New email from {BO}"),
        (
            "Chats__create_and_add_message",
            {"conversation_id": "pair", "sender_id": "u2", "content": "{x}"},
            "medium",
            "conversation pair",
        ),
        ("Calendar__add_calendar_event_by_attendee", {"who_add": "Bo"}, "medium", "Bo added an event"),
        ("Shopping__cancel_order", {"order_id": "o1"}, "medium", "Order o1 was cancelled"),
        ("Shopping__add_product", {"name": "Pot"}, "high", "New product: Pot"),
        ("Todo__update_card", {"card_id": "k1", "status": "done"}, "medium", "card k1 was changed"),
    ],
)
def test_the_level_decides_what_is_told(tmp_path, tool, arguments, lowest, notice):
    levels = ["low", "medium", "high"]
    for level in levels:
        phone = phone_with(tmp_path, tool, level, **arguments)
        phone("SystemApp__wait_for_notification", timeout=90)
        assert [notice in text for text in phone.news] == [True] * (level in levels[levels.index(lowest) :])


def test_forks_and_later_episodes_see_none_of_each_other(phone):
    twin = og.fork(phone.env)
    phone("Files__rm", path="Documents", recursive=True)
    look = og.call("Files__ls")
    assert "/Documents" in twin.step(look)[0]["text"] and "/Documents" not in phone.env.step(look)[0]["text"]
    phone.env.reset()
    assert phone("Files__ls") == ["/Documents", "/Downloads"]
