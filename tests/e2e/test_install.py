"""What `meson install` and the .deb put on a machine, used from outside the checkout.

Both are made from the build under test. With $INSTALL_FROM set to a git URL, they are made from
a fresh clone and build instead, which are deleted before anything runs: see `scripts/test install`.
"""

import gzip
import os
import re
import shutil
import subprocess
from pathlib import Path

import psycopg
import pytest

from support.endpoint import raises
from support.proxy import executable, groundwire
from support.system import PATIENCE, ROOT, run

BUILD_SECONDS = 3600
MAN_PAGE = (ROOT / "packaging" / "groundwire.1").read_text().replace("\\-", "-")


def install_from_clone(url, folder):
    clone = folder / "clone"
    run("git", "clone", url, clone)
    run(clone / "scripts" / "package", "--output", folder, timeout=BUILD_SECONDS)
    run("meson", "configure", "build/package", "--prefix", folder / "meson/usr/local", cwd=clone)
    run("meson", "install", "-C", "build/package", cwd=clone, timeout=BUILD_SECONDS)
    shutil.rmtree(clone)


def install_from_build(folder):
    run(ROOT / "scripts" / "package", "--executable", executable(), "--output", folder,
        env={"DPKG_DEB_COMPRESSOR_TYPE": "none"})
    run("meson", "install", "--no-rebuild", "-C", executable().parents[2],
        "--destdir", folder / "meson")


def assert_runs_the_demo_and_serves(prefix, postgres):
    program = prefix / "bin" / "groundwire"
    tour = run(program, "demo", "--once", cwd="/").stdout
    assert all(outcome in tour for outcome in ("ALLOWED", "BLOCKED", "REFUSED", "STOPPED")), tour
    command = [program, "serve", postgres.reader.url(sslmode="require"), "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd="/", stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("postgresql://")
            with psycopg.connect(url, autocommit=True) as conn:
                query = "SELECT * FROM orders ORDER BY 1"
                assert conn.execute(query).fetchall() == postgres.reader.query(query) != []
                with raises("25006"):
                    conn.execute("DELETE FROM orders")
        finally:
            process.terminate()
        assert process.wait(PATIENCE) == 0


def assert_checks(prefix, folder):
    run(prefix / "bin" / "groundwire", "check", "-c", folder / "groundwire.ini", cwd="/")


def assert_package_is_whole(deb, root):
    depends = run("dpkg-deb", "--field", deb, "Depends").stdout
    plugins = run("pkgconf", "--variable=plugindir", "libmariadb").stdout.strip()
    plugins_owner = run("dpkg-query", "--search", Path(plugins) / "caching_sha2_password.so").stdout
    assert {"libc6", "libpq5", plugins_owner.split(":")[0]} <= set(re.split(r"[ ,]+", depends))
    settings = {f"/{path.relative_to(root)}" for path in root.glob("etc/*/*")}
    assert set((root / "DEBIAN/conffiles").read_text().split()) == settings
    assert (root / "etc/groundwire/environment").stat().st_mode & 0o777 == 0o600
    notices = (root / "usr/share/doc/groundwire/copyright").read_text()
    assert all(name in notices for name in ("Apache", "pg_query", "PostgreSQL Global", "xxhash"))
    assert gzip.decompress((root / "usr/share/man/man1/groundwire.1.gz").read_bytes())
    samples = "".join(path.read_text() for path in root.glob("etc/groundwire/ground*"))
    listed = re.findall(r"^#(\w+)=", (root / "etc/groundwire/environment").read_text(), re.M)
    assert set(listed) == set(re.findall(r"\$\{env:(\w+)", samples)) - {"VAR"}
    manual = root / "usr/share/doc/groundwire"
    links = {link for page in manual.glob("*.md")
             for link in re.findall(r"\]\(((?:\.\./)?examples[^)#]*)", page.read_text())}
    assert links and all((manual / link).exists() for link in links)


def assert_is_hardened(program):
    elf = run("readelf", "--wide", "--program-headers", "--dynamic", "--dyn-syms", program).stdout
    for sign in (r"Flags:.* PIE", "GNU_RELRO", "BIND_NOW", r"GNU_STACK.* RW ", "__stack_chk_fail",
                 "__vsnprintf_chk"):
        assert re.search(sign, elf), sign
    assert not re.search("TEXTREL|RPATH|RUNPATH", elf)


def assert_unit_is_sound(root):
    unit = root / "lib/systemd/system/groundwire.service"
    unit.write_text(unit.read_text().replace("=/usr/bin/groundwire", f"={root}/usr/bin/groundwire"))
    verified = run("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit)
    assert "groundwire" not in verified.stderr  # an unknown key is only a warning
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


# One test, because each pytest process that ran a part of it would make the package again.
def test_both_installations_run_the_demo_and_serve_postgres(tmp_path, postgres):
    if url := os.environ.get("INSTALL_FROM"):
        install_from_clone(url, tmp_path)
    else:
        install_from_build(tmp_path)

    [deb] = tmp_path.glob("groundwire_*.deb")
    root = tmp_path / "deb"
    run("dpkg-deb", "--raw-extract", deb, root)
    assert_package_is_whole(deb, root)
    assert_is_hardened(root / "usr/bin/groundwire")
    assert_unit_is_sound(root)
    assert_checks(root / "usr", root / "etc/groundwire")
    assert_runs_the_demo_and_serves(root / "usr", postgres)

    [program] = tmp_path.glob("meson/**/bin/groundwire")
    prefix = program.parents[1]
    assert (prefix / "share/man/man1/groundwire.1").is_file()
    assert_checks(prefix, prefix / "share/doc/groundwire/examples")
    assert_runs_the_demo_and_serves(prefix, postgres)


def man_sections(title):
    """The subsections of a section, by name."""
    section = re.search(rf"^\.SH {title}\n(.*?)^\.SH", MAN_PAGE, re.M | re.S)[1]
    return dict(part.split("\n", 1) for part in section.split(".SS ")[1:])


def tags(section):
    return re.findall(r"^\.TP\n\.B (.*)", section, re.M)


def test_the_man_page_has_the_commands_forms_and_options_of_help():
    sections = man_sections("COMMANDS")
    assert list(sections) == re.findall(r"^  (\w+) ", groundwire("--help").stdout, re.M)
    for command, section in sections.items():
        usage, options = groundwire(command, "--help").stdout.split("\nOptions:\n")
        form = rf"groundwire {command} .*"
        assert re.findall(form, section.split(".fi")[0]) == re.findall(form, usage)
        options = re.findall(r"^ +((?:-\w, )?--[\w-]+(?: [A-Z_]+\b)?)", options, re.M)
        assert tags(section) + ["-h, --help"] == options


def test_the_man_page_renders_without_a_warning():
    assert run("groff", "-man", "-ww", "-z", ROOT / "packaging" / "groundwire.1").stderr == ""


def manual_keys(section):
    manual = (ROOT / "docs" / "configuration.md").read_text(encoding="utf-8")
    table = manual.split(f"### `{section}`\n")[1].split("\n#")[0]
    return set(re.findall(r"^\| `([\w.]+)` \|", table, re.M))


@pytest.mark.parametrize("section", ["[proxy]", "[user NAME]"])
def test_the_man_page_has_the_keys_of_the_manual(section):
    keys = ", ".join(tags(man_sections("CONFIGURATION")[section])).split(", ")
    assert set(keys) == manual_keys(section)


def test_the_sample_is_valid_with_every_example_switched_on(tmp_path, certificates, sqlite_path):
    sample = ROOT / "packaging" / "etc"
    ini = re.sub(r"(?m)^;", "", (sample / "groundwire.ini").read_text())
    ini = re.sub(r"/var/l\w+/groundwire", str(tmp_path), ini)
    yaml = re.sub(r"(?m)^#(?=  )", "", (sample / "grounding.yaml").read_text())
    yaml = yaml.replace("/srv/ledger/ledger.db", str(sqlite_path))
    assert set(re.findall(r"(?m)^(\w+) =", ini.split("\n[user")[0])) == manual_keys("[proxy]")
    (tmp_path / "groundwire.ini").write_text(ini)
    (tmp_path / "grounding.yaml").write_text(yaml)
    (tmp_path / "tls").symlink_to(certificates)
    secrets = dict.fromkeys(re.findall(r"\$\{env:(\w+)\}", ini + yaml), "secret")
    done = groundwire("check", "-c", tmp_path / "groundwire.ini", env=secrets)
    assert "ok, with 5 sources and 3 users" in done.stdout, done.stderr
