"""A refund tool that acts only on arguments which the billing database bears out."""

import os
from typing import Any

import psycopg
from psycopg.types.json import Jsonb

import billing

DSN = os.environ.get("GROUNDWIRE_DSN", "host=127.0.0.1 port=6433")
VERDICTS = {"GW001": "blocked", "GW002": "held"}

# What a model might ask for while it serves customer c1.
TOOL_CALLS = [
    {"order_id": "o2", "cents": 3500},
    {"order_id": "o1", "cents": 19999},
    {"order_id": "o3", "cents": 50000},
    {"order_id": "o1", "cents": 4000},
    {"order_id": "o1", "cents": 4000},
]


def issue_refund(ground: psycopg.Connection[Any], customer_id: str,
                 arguments: dict[str, Any]) -> str:
    """`customer_id` comes from the host's login, `arguments` from the model.

    The result can go back to the model: a refusal holds no value from the database.
    """
    try:
        ground.execute("SELECT * FROM ground.require('issue_refund', %s, %s)",
                       (Jsonb(arguments), Jsonb({"customer_id": customer_id})))
    except psycopg.Error as error:
        if error.sqlstate not in VERDICTS:
            raise
        return f"{VERDICTS[error.sqlstate]}: {error.diag.message_primary}"
    billing.refund(arguments["order_id"], arguments["cents"])
    return f"refunded: {arguments['cents']} cents on {arguments['order_id']}"


def main() -> None:
    with psycopg.connect(DSN, dbname="groundwire", user="support-agent",
                         password=os.environ["AGENT_PASSWORD"], autocommit=True) as ground:
        for arguments in TOOL_CALLS:
            print(issue_refund(ground, "c1", arguments))


if __name__ == "__main__":
    main()
