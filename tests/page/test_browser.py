"""The browsers do what the other tests take for granted, and report what would fail those."""

from __future__ import annotations

from browser import refusing_address
from page import Page, holds, same


def show(page: Page, body: str) -> None:
    page.file.write_text(f'<!DOCTYPE html><meta charset="utf-8">{body}')
    page.browser.open(page.file)


def test_the_browser_reports_what_a_page_logs_throws_and_loads(page: Page) -> None:
    beside = page.file.with_suffix(".css")
    beside.write_text("")
    with refusing_address() as served:
        show(
            page,
            f'<link rel="stylesheet" href="{beside.name}"><img src="{served}">'
            "<script>console.log('logged'); throw Error('thrown')</script>",
        )
    holds("".join(page.browser.take_console()), "logged", "thrown")
    same(set(page.browser.take_requests()), {page.file.as_uri(), beside.as_uri(), served})
    show(page, "")


def test_the_browser_keeps_its_size_scheme_and_zone_through_navigation(page: Page) -> None:
    browser = page.browser
    facts = (
        "return [innerWidth, innerHeight, matchMedia('(prefers-color-scheme: dark)').matches,"
        " new Date(0).getTimezoneOffset(), location.hash]"
    )
    browser.emulate(320, 500, "dark", "Asia/Kolkata")
    show(page, '<a href="#next" style="position: fixed; inset: 480px 0 0 300px"></a>')
    browser.click_at(310, 490)
    for step, fragment in (browser.reload, "#next"), (browser.back, ""), (browser.forward, "#next"):
        step()
        same(browser.run(facts), [320, 500, True, -330, fragment])
    browser.leave()
    browser.back()
    same(browser.run(facts), [320, 500, True, -330, "#next"])
    browser.emulate()
    same(browser.run(facts), [1400, 900, False, 0, "#next"])
