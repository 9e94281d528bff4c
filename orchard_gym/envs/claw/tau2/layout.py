"""The shapes of `db.json` and `tasks.json`."""

from typing import Annotated, Any, Literal, NotRequired

import pydantic
from pydantic import Field
from typing_extensions import TypedDict

from orchard_gym.envs.claw.apps.common import Optional, keyed_by

Money = Annotated[float, Field(allow_inf_nan=False)]
_NUMBERS_AS_TEXT = pydantic.ConfigDict(coerce_numbers_to_str=True)


class _Variant(TypedDict):
    item_id: str
    options: dict[str, str]
    available: bool
    price: Money


class _Product(TypedDict):
    name: str
    product_id: str
    variants: Annotated[dict[str, _Variant], keyed_by("item_id")]


class _Name(TypedDict):
    first_name: str
    last_name: str


class _Address(TypedDict):
    address1: str
    address2: str
    city: str
    country: str
    state: str
    zip: str


class _CreditCard(TypedDict):
    source: Literal["credit_card"]
    id: str
    brand: str
    last_four: str


class _GiftCard(TypedDict):
    source: Literal["gift_card"]
    id: str
    balance: Money


class _Paypal(TypedDict):
    source: Literal["paypal"]
    id: str


_Method = Annotated[_CreditCard | _GiftCard | _Paypal, Field(discriminator="source")]


class _User(TypedDict):
    user_id: str
    name: _Name
    address: _Address
    email: str
    payment_methods: Annotated[dict[str, _Method], keyed_by("id")]
    orders: list[str]


class _Item(TypedDict):
    name: str
    product_id: str
    item_id: str
    price: Money
    options: dict[str, str]


class _Parcel(TypedDict):
    tracking_id: list[str]
    item_ids: list[str]


class _Transaction(TypedDict):
    transaction_type: Literal["payment", "refund"]
    amount: Money
    payment_method_id: str


class _Order(TypedDict):
    order_id: str
    user_id: str
    address: _Address
    items: list[_Item]
    status: Literal[
        "pending",
        "pending (item modified)",
        "processed",
        "delivered",
        "cancelled",
        "exchange requested",
        "return requested",
    ]
    fulfillments: list[_Parcel]
    payment_history: Annotated[list[_Transaction], Field(min_length=1)]
    cancel_reason: NotRequired[str | None]
    exchange_items: NotRequired[list[str] | None]
    exchange_new_items: NotRequired[list[str] | None]
    exchange_payment_method_id: NotRequired[str | None]
    exchange_price_difference: NotRequired[Money | None]
    return_items: NotRequired[list[str] | None]
    return_payment_method_id: NotRequired[str | None]


class Database(TypedDict):
    products: Annotated[dict[str, _Product], keyed_by("product_id")]
    users: Annotated[dict[str, _User], keyed_by("user_id")]
    orders: Annotated[dict[str, _Order], keyed_by("order_id")]


class Instructions(TypedDict):
    domain: Optional[str]
    reason_for_call: str
    known_info: Optional[str]
    unknown_info: Optional[str]
    task_instructions: Optional[str]


def _from_text(value: Any) -> Any:
    return {"reason_for_call": value} if isinstance(value, str) else value


class Customer(TypedDict):
    persona: Optional[str]
    instructions: Annotated[Instructions, pydantic.BeforeValidator(_from_text)]


class _Action(TypedDict):
    name: str
    arguments: dict[str, Any]
    requestor: NotRequired[Literal["assistant"]]


@pydantic.with_config(_NUMBERS_AS_TEXT)
class Criteria(TypedDict):
    actions: Optional[list[_Action]]
    communicate_info: Optional[list[str]]
    nl_assertions: Optional[list[str]]
    reward_basis: Optional[list[Literal["DB", "COMMUNICATE", "NL_ASSERTION"]]]


@pydantic.with_config(_NUMBERS_AS_TEXT)
class FileTask(TypedDict):
    id: Annotated[str, Field(min_length=1)]
    user_scenario: Customer
    initial_state: Optional[dict[str, Any]]
    evaluation_criteria: Criteria


@pydantic.with_config(_NUMBERS_AS_TEXT)
class Splits(TypedDict):
    train: NotRequired[list[str]]
    test: NotRequired[list[str]]
