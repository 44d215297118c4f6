"""The example's system of record. Run this file to make it afresh."""

import contextlib
import sqlite3
from pathlib import Path

DATABASE = Path(__file__).with_name("billing.db")

SCHEMA = """
    DROP TABLE IF EXISTS orders;
    DROP TABLE IF EXISTS refunds;
    CREATE TABLE orders (
        order_id text PRIMARY KEY, customer_id text, status text, paid_cents integer);
    CREATE TABLE refunds (order_id text PRIMARY KEY, cents integer);
    INSERT INTO orders VALUES
        ('o1', 'c1', 'delivered', 12050),
        ('o2', 'c2', 'delivered', 3500),
        ('o3', 'c1', 'delivered', 90000);
"""


def refund(order_id: str, cents: int) -> None:
    """Moves the money, and asks no questions."""
    with contextlib.closing(sqlite3.connect(DATABASE)) as conn, conn:
        conn.execute("INSERT INTO refunds VALUES (?, ?)", (order_id, cents))


def create() -> None:
    with contextlib.closing(sqlite3.connect(DATABASE)) as conn:
        conn.executescript(SCHEMA)


if __name__ == "__main__":
    create()
