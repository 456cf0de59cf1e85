"""Long names keep their method, and a search takes what the command takes."""

from __future__ import annotations

import json
import subprocess
from urllib.parse import quote

from page import FRAMES, Page, holds, same
from profiles import FIXTURES, sampled

STRING = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
METHODS = {
    f"llvm::detail::DenseMapBase<{STRING}, {STRING}>::lookup({STRING} const&) const": "lookup",
    f"(anonymous namespace)::very::deep::Stream<{STRING}>::operator<< <int>(int)": "operator<<",
    f"pool::of::many::Workers<{STRING}>::start(int)::{{lambda(int)#1}}::operator()(int)": "start",
    "<hyper::proto::dispatch::Server<S, B> as hyper::proto::Dispatch>::poll::{{closure}}": "poll",
    "<btree::node::Handle<Mut, K, V>>::remove::<btree::Entry<K, V>::take::{closure#0}>": "remove",
    "github.com/prometheus/prometheus/tsdb/chunkenc.(*xorAppender[go.shape.int]).Append": "Append",
    "void org.apache.kafka.clients.producer.internals.Sender.flush(java.util.Map, long)": "flush",
}
SEARCHED = [
    "geo::area(int, int)",
    "geo::area(double)",
    "geo::twice<double>(double)",
    "geo::Box::operator[](unsigned long) const",
    "geo::Box::operator*(geo::Box const&)",
    f"geo::label[abi:cxx11]({STRING} const&, char const*)",
    "(anonymous namespace)::run(Parser&) [clone .isra.0]",
    "Parser::feed(char*)",
    "std::vector<int, std::allocator<int> >::push_back(int const&)",
    "<app::Square as app::Shape>::side",
    "main.(*Tree).Insert",
    "pack_open",
    "pack_reopen",
    "pack_open_all",
    "pack_read.part.0",
    "libpack.so+0x15b10",
]
SPECS = [
    "geo::*",
    "*Parser*",
    "*(Parser&)",
    "pack_[!o]*",
    "pack_ope?",
    "libpack:*",
    "libpack:pack_open",
    "pack:pack_r*",
    "lib*:*_open",
    "app:0x*",
    "geo::area( int,int )",
    "int geo::area(double)",
    "geo::twice(double)",
    "geo::Box::operator [ ]",
    "geo::Box::operator?*",
    "geo::label(const std::string &, const char *)",
    "Parser::feed(char *)",
    "std::vector<int>::push_back",
    "std::vector<..>::push_back(..)",
    "..Box::operator*(..)",
    "app::Square::side",
    "app::Square::side::h0123456789abcdef",
    "main.(*Tree).*",
    "_ZN6Parser4feedEPc",
    "geo::area(long)",
]


def found(page: Page, spec: str) -> set[str]:
    page.go_to(f"search={quote(spec)}")
    return set(page.browser.each("#grid .body .name", "it.title"))


def test_a_long_name_keeps_its_method_wherever_it_is_shown(page: Page) -> None:
    def check(selector: str) -> None:
        shown = "[it.title.split(' in ')[0], it.textContent, it.scrollWidth - it.clientWidth]"
        names = [name for name in page.browser.each(selector, shown) if name[0] in METHODS]
        assert names, selector
        for name, text, overflow in names:
            holds(text, METHODS[name], "..")
            same(overflow, 0)

    page.browser.emulate(width=400)
    page.show(sampled([["main", *METHODS], ["main", *reversed(METHODS)]]))
    for selector in FRAMES, "#grid .name", "#name", "#figures .link":
        check(selector)
    page.browser.click("#focus")
    check("#filters .name")
    whole = page.text("#whole-name")
    assert whole in METHODS
    page.browser.click("#copy")
    same(page.browser.run("return String(getSelection())"), whole)

    shown = dict(page.browser.each("#grid .name", "[it.title, it.textContent]"))
    for name in METHODS:
        assert page.folded(f"--focus={shown[name]}"), shown[name]
        same(found(page, shown[name]), {name})


def test_a_line_keeps_its_number_however_little_room_it_has(page: Page) -> None:
    page.browser.emulate(width=400)
    page.show(json.loads((FIXTURES / "profile-v1-lines.json").read_text()), "--by=line")
    both = "[it.title.split(' in ')[0], it.textContent]"
    shown = page.browser.each(f"{FRAMES}, #grid .name", both)
    lines = [(name, text) for name, text in shown if " at " in name and text]
    assert any(name != text for name, text in lines)
    for name, text in lines:
        same(text.rpartition(":")[2], name.rpartition(":")[2])


def test_a_search_finds_what_the_command_finds(page: Page) -> None:
    page.show(sampled([[name] for name in SEARCHED]))
    for spec in SPECS:
        expected = {name for (name,) in page.folded(f"--focus={spec}")}
        assert expected or spec == SPECS[-1], spec
        same((spec, found(page, spec)), (spec, expected))
    same(found(page, "libpack:open"), {"pack_open", "pack_reopen", "pack_open_all"})
    same(found(page, "pack_open"), {"pack_open", "pack_open_all"})
    page.browser.press("/*a*a*a*a*a*a*a*a*z")
    holds(page.text("#view"), "No function matches")


def test_a_search_finds_what_func_selects_in_a_real_program(page: Page) -> None:
    def listed(spec: str) -> set[str]:
        command = [page.pmbpf, "list", "--names", "--func", spec, page.build / "targets/shares"]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        return set(done.stdout.splitlines())

    page.show(sampled([[name] for name in sorted(listed("*"))]))
    for spec in "work::*", "*::call*", "work :: callees ( long )", "..callees(..)":
        same((spec, found(page, spec)), (spec, listed(spec)))
