"""Background clients that know their right answers.

    with Relay(postgres.port) as relay:
        proxy = start_proxy({"pg": postgres.source(port=relay.port)},
                            rules={"refund": refund("pg")})
        with Load(proxy.endpoint(), [lookup, series, verdicts]) as load:
            with load.expecting("57014", "08", BLOCKED), relay.frozen():
                load.wait_for("57014")
        # By here each client has had right answers again, and never a wrong one.

An errand is a function of a Wire and a number that no other call gets. It reads replies through
answered(), and asserts on them. Those here suit every SQL Source that has the guard's schema.
"""

import collections
import contextlib
import itertools
import json
import threading
import traceback

from .rules import C1
from .system import wait_until
from .wire import Wire

# Failures that have no SQLSTATE.
BLOCKED = "blocked"  # a check that should pass did not
CLOSED = "closed"  # the proxy refused or ended the connection

STATUSES = {"o1": "delivered", "o2": "pending", "o3": "delivered", "o4": "refunded"}


class Failure(Exception):
    """No answer, which a fault may excuse. The arguments are a code and a message."""


def answered(replies):
    if replies.error:
        raise Failure(replies.sqlstate, replies.error["M"])
    if not replies.types.endswith("Z"):
        raise Failure(CLOSED, replies.types)
    return replies


def lookup(wire, number):
    """One row, which carries the number so that no other client's will do."""
    order = f"o{number % len(STATUSES) + 1}"
    replies = wire.extended("SELECT status, $1 FROM orders WHERE order_id = $2", [number, order])
    assert answered(replies).rows == [(STATUSES[order].encode(), b"%d" % number)], replies


def series(wire, number):
    """About 100 KB of rows. Those before an error must be right too."""
    text = f"{number:>1000}"
    replies = wire.extended("WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s"
                            " WHERE n < 100) SELECT n, $1 FROM s", [text])
    rows = [(b"%d" % n, text.encode()) for n in range(1, 101)]
    assert replies.rows == rows[:len(replies.rows)], "a wrong row"
    assert len(answered(replies).rows) == len(rows), "rows are missing"


def snapshot(wire, number):
    """A transaction that keeps its connection. For PostgreSQL only."""
    try:
        answered(wire.simple("BEGIN ISOLATION LEVEL REPEATABLE READ"))
        first, second = (answered(wire.simple(f"SELECT now(), {number}")).rows for _ in range(2))
        assert first == second and first[0][1] == b"%d" % number, (first, second)
    finally:
        ended = wire.simple("ROLLBACK")
    answered(ended)


def verdicts(wire, number, rule="refund"):
    """Of a rule such as support.rules.refund(): "o1" is refundable, and "o2" is not."""
    def verdict(order):
        values = [rule, json.dumps({"id": order, "amount": number % 100}), json.dumps(C1)]
        return answered(wire.extended("SELECT * FROM ground.check($1, $2, $3)", values)).rows[0]

    assert verdict("o2")[0] == b"block", "a false allow"
    if (row := verdict("o1"))[0] != b"allow":
        raise Failure(BLOCKED, row[1].decode())


class Load:
    """Clients that each run `errands` in turn, with `pause` seconds between, until the block ends.

    Entering and leaving wait for right answers. A wrong one, a hang, or a failure that is not
    expected fails the test. `startup` and `tls` are those of Endpoint.wire().
    """

    def __init__(self, endpoint, errands=(lookup,), clients=3, pause=0.01, startup=None, tls=False):
        self.endpoint = endpoint
        self.errands = errands
        self.pause = pause
        self.startup = startup or {}
        self.tls = tls
        self.answers = [0] * clients
        self.failures = collections.Counter()  # the expected ones, by code
        self.problems = []
        self._streaks = [0] * clients  # right answers since the last failure
        self._expected = ()
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._serve, args=[client], daemon=True)
                         for client in range(clients)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        try:
            self.wait_for_answers()
        except BaseException:
            self._stopping.set()
            raise
        return self

    def __exit__(self, failed, *_):
        try:
            if not (failed or self._stopping.is_set()):
                self.wait_for_answers()
        finally:
            self.stop()

    def stop(self):
        """Ends the clients early, for a proxy or a Source that will not answer again."""
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        assert not self.problems, self.problems[0]

    def wait_for_answers(self):
        """Until every client has begun every errand afresh, and had its right answer."""
        self._streaks[:] = [0] * len(self._streaks)
        self._wait(lambda: min(self._streaks) > len(self.errands), "every client is answered")

    def wait_for(self, code, count=1):
        """Until there have been `count` more failures whose code starts with `code`."""
        def seen():
            with self._lock:
                return sum(n for each, n in self.failures.items() if each.startswith(code))

        goal = seen() + count
        self._wait(lambda: seen() >= goal, f"{count} more clients see {code}")

    @contextlib.contextmanager
    def expecting(self, *codes):
        """Excuses failures whose code starts with one of `codes`, until all have recovered."""
        self._expected = codes
        yield
        if not self._stopping.is_set():
            self.wait_for_answers()
        self._expected = ()

    def _wait(self, condition, what):
        wait_until(lambda: self.problems or condition(), what)
        assert not self.problems, self.problems[0]

    def _log_in(self):
        with contextlib.ExitStack() as unless_done:
            wire = unless_done.enter_context(Wire(self.endpoint.host, self.endpoint.port))
            if self.tls:
                wire.start_tls(self.endpoint.tls_context())
            answered(wire.login([*self.endpoint.identity, *self.startup.items()],
                                self.endpoint.password))
            unless_done.pop_all()
        return wire

    def _attempt(self, client, action, *arguments):
        """Returns what the action does, or its Failure."""
        try:
            return action(*arguments)
        except Failure as failure:
            code, message = failure.args
        except ConnectionError as error:
            code, message = CLOSED, str(error)
        self._streaks[client] = 0
        assert code.startswith(self._expected), f"unexpected {code}: {message}"
        with self._lock:
            self.failures[code] += 1
        return Failure(code, message)

    def _work(self, client, wire):
        first = client % len(self.errands)
        for errand in itertools.cycle([*self.errands[first:], *self.errands[:first]]):
            outcome = self._attempt(client, errand, wire, next(self._numbers))
            code = outcome.args[0] if isinstance(outcome, Failure) else None
            if not code:
                self.answers[client] += 1
                self._streaks[client] += 1
            if self._stopping.wait(self.pause) or code == CLOSED:
                return

    def _serve(self, client):
        try:
            while not self._stopping.wait(self.pause):
                if isinstance(wire := self._attempt(client, self._log_in), Wire):
                    with wire:
                        self._work(client, wire)
        except Exception:  # a hang is a TimeoutError
            self.problems.append(traceback.format_exc())
