"""The console in Chromium."""

import os
import shutil

import psycopg
import pytest
import yaml
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.select import Select
from support.console import Console
from support.proxy import PASSWORD
from support.sqlite import change_sqlite
from support.system import wait_until

MARKUP = "<img src=x onerror=alert(1)>"
FLAGS = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
         "disable-background-networking", "disable-component-update", "window-size=1400,1000",
         "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


class Page:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        return wait_until(lambda: self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].find(e => e.checkVisibility())",
            selector), f"the page shows {selector}")

    def shows(self, text, selector="body"):
        wait_until(lambda: text in self.driver.execute_script(
            "return document.querySelector(arguments[0])?.innerText ?? ''", selector),
            f"{selector} says {text}")

    def press(self, label):
        self.shows(label)
        self.driver.find_element(
            "xpath", f"//*[self::a or self::button][starts-with(., '{label}')]").click()

    def fill(self, **values):
        for name, value in values.items():
            control = self.find(f"[name={name}]")
            if control.tag_name == "select":
                Select(control).select_by_value(value)
                continue
            # As if pasted, which is much quicker than a key at a time.
            self.driver.execute_script("arguments[0].focus(); arguments[0].select()", control)
            self.driver.execute_cdp_cmd("Input.insertText", {"text": value.rstrip("\n")})
            if value.endswith("\n"):
                control.send_keys("\n")


@pytest.fixture
def page(tmp_path):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in [*FLAGS, f"user-data-dir={tmp_path}/profile"]:
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options=options, service=Service(shutil.which("chromedriver"))) as driver:
        yield Page(driver)


def test_an_admin_adds_a_source_and_a_rule_and_tests_an_action(start_proxy, page, tmp_path):
    database = tmp_path / "shop.db"
    change_sqlite(database, "CREATE TABLE orders (id TEXT, balance DECIMAL(10, 2));"
                            "INSERT INTO orders VALUES ('o1', 19.90), ('o2', 5)")
    console = Console(start_proxy)
    page.driver.get(f"{console.origin}/#/rules")
    page.fill(user="admin", password=PASSWORD + "\n")

    page.shows("There is no Source yet")
    page.press("Add a Source")
    page.fill(host="localhost", dbname="shop", name="shop", password="hunter2\n")
    page.shows("exactly one reference", ".faults")
    page.fill(adapter="sqlite", path=f"{database}\n")
    page.shows("Saved shop")
    page.fill(path=".missing\n")
    page.shows("could not read", "main:has(~ #notice:empty) .faults")
    page.fill(path=f"{database}\n")
    page.shows("Saved shop")

    page.press("Rules")
    page.press("+ Add a check")
    page.press("+ Add a condition")
    page.press("+ Add a policy line")
    query = "SELECT balance FROM orders WHERE id = %(value)s"
    page.fill(name=MARKUP, line="amount <= 100", argument="id", query=query, column="balance",
              op="gte", term="19.90", arguments='{"id": "o2", "amount": 5}')
    page.press("Run test")
    page.shows("Block", ".verdict")
    page.shows('"balance" is not met', ".outcomes")
    page.press("Save")
    page.shows(f"Saved {MARKUP}")
    check = {"source": "shop", "query": query,
             "match": [{"column": "balance", "op": "gte", "value": 19.9}]}
    saved = console.file.read_text()
    assert "value: 19.90}" in saved
    assert yaml.safe_load(saved)["rules"] == {
        MARKUP: {"policy": ["amount <= 100"], "args": {"id": {"ground": {"checks": [check]}}}}}

    page.fill(arguments='{"id": "o1", "amount": 5}', mode="monitor")
    page.press("Run test")
    page.shows("Allow", ".verdict")
    page.press("Save")
    page.shows("Saved", "main:not(:has(.verdict)) ~ #notice")
    assert console.file.read_text().replace("    mode: monitor\n", "") == saved

    pytest.raises(psycopg.OperationalError, console.proxy.connect, user=MARKUP)
    page.find("body").send_keys("1")
    page.shows("healthy")
    page.press("Refused")
    page.shows(MARKUP, ".activity")
    assert "admin" not in page.find(".activity").text
    assert not page.driver.find_elements("css selector", "main img")
    assert not [line for line in page.driver.get_log("browser") if line["source"] != "network"]
