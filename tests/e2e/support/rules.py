"""Rules on the orders of the guard schemas, and calls of them."""

from psycopg.types.json import Jsonb

ORDER = "SELECT * FROM orders WHERE order_id = %(value)s"
REFUNDABLE = ["customer_id=ctx.customer_id", "status=delivered", "refundable_balance>=arg.amount"]
C1 = {"customer_id": "c1"}


def rule(*checks, **body):
    return {"args": {"id": {"ground": {"checks": list(checks)}}}, **body}


def refund(source, **body):
    return rule({"source": source, "query": ORDER, "match": REFUNDABLE},
                policy=["amount <= 100"], **body)


def check(conn, name, arguments, context=None, function="check"):
    return conn.execute(f"SELECT * FROM ground.{function}(%s, %s, %s)", (
        name, Jsonb(arguments), None if context is None else Jsonb(context))).fetchone()


def verdict(conn, name, value):
    return check(conn, name, {"id": value})[0]
