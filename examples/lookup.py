"""A grounded lookup: an order is returned only if this customer may have this much refunded.

Start `groundwire demo`, put its connection string in GROUNDWIRE_DSN, and run:

    python3 examples/lookup.py c1 o1 20.00
"""

import os
import sys
from decimal import Decimal

import psycopg

from options import startup_options

MATCH = "customer_id=ctx.customer_id,status=delivered,refundable_balance>=arg.amount"
QUERY = "SELECT customer_id, status, refundable_balance FROM orders WHERE order_id = %s"


def why_not_refund(dsn: str, customer_id: str, order_id: str, amount: Decimal) -> str | None:
    """None if the refund is grounded. Otherwise a reason that is safe to show to the model."""
    options = startup_options({
        "ground.match": MATCH,
        "ground.ctx.customer_id": customer_id,  # from the host's own session, never from the model
        "ground.arg.amount": str(amount),
    })
    with psycopg.connect(dsn, options=options) as conn:
        try:
            conn.execute(QUERY, [order_id])
        except psycopg.Error as error:
            if error.sqlstate != "GW001":
                raise
            return error.diag.message_primary or "the order does not match"
    return None


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit("usage: lookup.py CUSTOMER ORDER AMOUNT")
    customer_id, order_id, amount = sys.argv[1:]
    reason = why_not_refund(os.environ["GROUNDWIRE_DSN"], customer_id, order_id, Decimal(amount))
    print(f"blocked: {reason}" if reason else "allowed")


if __name__ == "__main__":
    main()
