"""A plugin: a stream type for `order/...` and a projection. Load it with `--plugin orders:PLUGINS`."""

from msgspec.structs import replace

import evlog


class Placed(evlog.Fact, tag="order.placed.v2"):
    sku: str
    quantity: int


class PlacedV1(evlog.Fact, tag="order.placed.v1"):
    sku: str

    def upcast(self) -> Placed:
        return Placed(self.sku, quantity=1)


class Paid(evlog.Fact, tag="order.paid.v1"):
    cents: int


class Order(evlog.State):
    sku: str | None = None
    quantity: int = 0
    paid: bool = False


def evolve(order: Order, fact: Placed | Paid) -> Order:
    match fact:
        case Placed():
            return Order(fact.sku, fact.quantity)
        case Paid():
            return replace(order, paid=True)


def violation(order: Order, fact: PlacedV1 | Placed | Paid) -> str | None:
    match fact:
        case PlacedV1() | Placed() if order.sku is not None:
            return "order.already_placed"
        case Paid() if order.sku is None:
            return "order.not_placed"
        case Paid() if order.paid:
            return "order.already_paid"
    return None


def unfinished(order: Order) -> str | None:
    return None if order.paid else "it is not paid"


def add_payment(cents: int, record: evlog.Record) -> int:
    return cents + record.data["cents"] if record.type == "order.paid.v1" else cents


ORDER = evlog.StreamType("order", PlacedV1 | Placed | Paid, Order(), evolve, violation, unfinished=unfinished)
REVENUE = evlog.Projection("revenue", 0, add_payment)
PLUGINS = [ORDER, REVENUE]
